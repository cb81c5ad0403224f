"""What `plan` shows and `apply` does."""

import json
import re

import pytest
from django.test import override_settings

from agents_app.models import Folder, Managed
from console.terminal.store import Failed
from skills_app.core.errors import Refusal
from skills_app.files.config_yaml import variables
from skills_app.models import AuditRecord, Skill, Store, Team
from tests.harness.clients import expect
from tests.harness.commands import run_command
from tests.harness.folders import SkillFolder

SECRET = "s3cret-value-1"
CODE = "def run(params):\n    return {'n': 1}\n"


@pytest.fixture
def shop(folder, unique, monkeypatch):
    """A folder with one of everything."""
    erp, agent, group = folder.erp, folder.agent, folder.group = unique("erp"), unique("agent"), unique("group")
    monkeypatch.setenv("SHOP_URL", "https://staging.example.com")
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    folder.config |= {
        "connections": {erp: {"url": "${SHOP_URL}", "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}},
        "groups": {group: {"keywords": ["order"]}},
        "agents": {agent: {"rate_limit": "${SHOP_LIMIT:-600}", "extra_body": {"temperature": 0.5, "stop": "1"}}},
    }
    executor = folder.executor = {"type": "http", "connection": erp, "path": "/orders"}
    folder.skill = folder.add({"version": "2.10", "allowlist": [agent]}, executor=executor, group=group)
    folder.write("test-cases.jsonl", json.dumps({"message": "Where is my order?", "skill": folder.skill}))
    return folder


def test_a_folder_is_planned_applied_and_then_equal(shop, api, stored):
    commit = shop.commit()
    status, text = shop.run("plan")
    assert status == 2 and not Skill.objects.filter(name=shop.skill).exists()
    assert f"+ skill {shop.skill}: publish v1" in text and f"Gained by {shop.agent}." in text
    assert "headers.Authorization: (secret)" in text and "Plan: 5 to create." in text
    assert f"agent-skills key {shop.agent}" in shop.run("apply").output
    assert (stored(shop.skill)["allowlist"], stored(shop.skill)["live_version"]) == ([shop.agent], 1)
    agent = expect(api.get(f"/agents/{shop.agent}"))
    assert (agent["rate_limit"], agent["extra_body"]) == (600, {"temperature": 0.5, "stop": "1"})
    assert expect(api.get(f"/connections/{shop.erp}"))["url"] == "https://staging.example.com"
    assert len(expect(api.get("/test-cases", params={"skill": shop.skill}))["results"]) == 1
    assert AuditRecord.objects.filter(action="folder.apply").last().after["commit"] == commit
    assert run_command("key", shop.agent).output.startswith("ak_")

    revision = Store.objects.get().revision
    assert shop.run("plan").status == 0 and "No changes." in shop.run("apply").output
    assert Store.objects.get().revision == revision


def test_a_plan_shows_each_change_and_whom_it_affects(shop):
    shop.apply()
    shop.define(
        shop.skill,
        "Looks up an order by its id, ``` when asked.",
        executor=shop.executor,
        group=shop.group,
        timeout_s=9,
    )
    shop.config["skills"][shop.skill] |= {"rollout": {"percent": 5}, "allowlist": [shop.agent, f"{shop.agent}2"]}
    text = shop.run("plan").output
    assert f"~ skill {shop.skill}: roll out v2 to 5%" in text and "timeout_s: 5 -> 9" in text
    assert "      - Looks up an order.\n      + Looks up an order by its id" in text
    assert f"allowlist: +{shop.agent}2" in text and f"Affects {shop.agent}." in text
    markdown = shop.run("plan", "--markdown").output
    assert markdown.startswith("### Plan: 1 to create, 1 to change.") and "````diff\n" in markdown
    assert "\n-       Looks up an order.\n" in markdown


def test_a_groups_agents_count_among_those_affected(shop, unique, stored):
    agent = unique("agent")
    shop.config["agents"][agent] = None
    shop.config["groups"][shop.group]["agents"] = [agent]
    [created] = (change for change in shop.apply()["changes"] if change["kind"] == "skill")
    assert created["affects"] == {"gaining": sorted([agent, shop.agent])}
    assert stored(shop.skill)["group_agents"] == [agent]


def test_a_stdio_servers_command_is_exported_without_its_secrets(folder, unique, tmp_path, monkeypatch):
    name, team = unique("server"), unique("team")
    command = {"kind": "mcp", "command": "some-server", "args": ["--token", SECRET], "env": {"API_KEY": f"{SECRET}2"}}
    folder.config |= {"team": team, "teams": {team: None}, "connections": {name: command}}
    assert SECRET not in folder.run("apply").output
    copy = SkillFolder(tmp_path / "export")
    copy.config = None
    run_command("export", copy.path, "--team", team)
    assert SECRET not in (copy.path / "config.yaml").read_text()
    monkeypatch.setenv(f"{name.upper()}_ARGS_1", SECRET)
    monkeypatch.setenv(f"{name.upper()}_API_KEY", f"{SECRET}2")
    assert copy.run("plan").status == 0


def test_a_changed_secret_is_noticed_and_never_shown(shop, monkeypatch, remote):
    shop.store = remote()
    printed = [shop.run("apply").output]
    monkeypatch.setenv("SHOP_TOKEN", "s3cret-value-2")
    printed += [shop.run("plan", "--format", form).output for form in ("text", "json", "markdown")]
    assert "headers.Authorization: (secret) -> (new secret)" in printed[1] and f"Used by {shop.skill}." in printed[1]
    printed.append(shop.run("apply").output)
    assert shop.run("plan").status == 0
    shop.config["agents"][shop.agent]["description"] = "${SHOP_TOKEN}"
    with pytest.raises(Failed, match="SHOP_TOKEN holds a secret") as failure:
        shop.plan()
    rows = [list(model.objects.values()) for model in (AuditRecord, Folder, Managed)]
    assert "s3cret" not in str([printed, rows, failure.value])


def test_a_key_in_a_url_or_in_a_secrets_variable_is_not_shown(shop, monkeypatch):
    shop.config["agents"][shop.agent]["extra_body"] = {"keys": ["${MODEL_API_KEY}"]}
    printed = ""
    for number in (1, 2):
        monkeypatch.setenv("MODEL_API_KEY", f"s3cret{number}")
        monkeypatch.setenv("SHOP_URL", f"https://mcp.example.com/s/s3cret{str(number) * 20}/mcp")
        printed += shop.run("plan", "--json").output + shop.run("apply").output
    assert "url: https://mcp.example.com/(secret) -> https://mcp.example.com/(new secret)" in printed
    assert "extra_body.keys: (secret) -> (new secret)" in printed and "s3cret" not in printed


def test_a_command_by_token_needs_the_setting_and_the_refusal_says_where(folder, remote, unique):
    name, folder.store = unique("server"), remote()
    folder.config = {"connections": {name: {"kind": "mcp", "command": "some-server"}}}
    expected = f"config.yaml:2: connections.{name}: A command .*AGENT_SKILLS_REMOTE_CODE=on"
    assert re.match(expected, folder.plan()["blockers"][0])
    with pytest.raises(Failed, match=expected):
        folder.apply()
    with override_settings(REMOTE_CODE=True):
        folder.apply()
    assert folder.run("plan").status == 0


def test_one_teams_token_is_not_offered_to_create_what_another_team_has(shop, api, remote, unique):
    shop.apply()
    team = expect(api.post("/teams", json={"name": unique("team")}), 201)["name"]
    shop.store = remote(expect(api.post("/tokens", json={"name": "ci", "team": team}), 201)["token"])
    with pytest.raises(Failed, match=rf"config.yaml:\d+: connections.{shop.erp}: The name {shop.erp} is taken"):
        shop.plan()
    shop.config = {}
    with pytest.raises(Failed, match=f"SKILL.md: The name {shop.skill} is taken"):
        shop.plan()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            "skills:\n  a:\n    enabeld: true",
            "config.yaml:3: skills.a.enabeld: There is no such key. Did you mean enabled",
        ),
        ("\nagnets: {}", "config.yaml:2: agnets: There is no such key."),
        (
            "connections:\n  c:\n    url: ${NOT_SET}",
            "config.yaml:3: connections.c.url: The variable NOT_SET is not set.",
        ),
        ("agents:\n  b:\n    model: ${AGENT_SKILLS_HOME}", "config.yaml:3: agents.b.model: AGENT_SKILLS_HOME is one"),
        ("skills:\n  a:\n    rollout:\n      percent: 101", "config.yaml:4: skills.a.rollout.percent: Must be at most"),
        (
            "skills:\n  a:\n    rollout:\n      ramp: {step: 1}",
            "config.yaml:4: skills.a.rollout.ramp.step: There is no",
        ),
        ("skills:\n  a: {}\n  a: {}", "config.yaml: Not valid YAML: the key a is repeated: line 3"),
        ("agents:\n  b:\n    team: nobody", "config.yaml:3: agents.b.team: No team is called nobody."),
        ("agents:\n  b: [1]", "config.yaml:2: agents.b: Expected an object."),
        (
            "connections:\n  c:\n    url: https://c.example.com\n    ca_certificate: x",
            "config.yaml:4: connections.c.ca_certificate: Paste",
        ),
    ],
)
def test_a_fault_names_its_file_and_line(folder, config, expected):
    folder.config = None
    folder.write("config.yaml", config)
    with pytest.raises(Refusal) as refusal:
        folder.plan()
    assert expected in refusal.value.message


def test_one_bad_skill_stops_everything(shop):
    unknown_key, no_connection = shop.add(timeout=3), shop.add(executor={"type": "http", "connection": "absent"})
    with pytest.raises(Refusal) as refusal:
        shop.apply()
    assert f"skills/{unknown_key}/schema.json:5: timeout: There is no such field." in refusal.value.message
    assert f"skills/{no_connection}/schema.json:7: executor.connection: No connection" in refusal.value.message
    assert not Skill.objects.filter(name=shop.skill).exists()


def test_a_write_that_is_refused_undoes_those_before_it(shop, api, remote, as_role, stored):
    shop.config["skills"][shop.skill]["require_evaluation"] = True
    shop.apply()
    shop.store = remote(as_role("editor").headers["Authorization"].split()[1])
    shop.config["agents"][shop.agent]["rate_limit"] = 1
    del shop.config["skills"][shop.skill]["require_evaluation"]
    assert "Only an admin" in shop.plan()["blockers"][0]
    with pytest.raises(Failed, match="Only an admin"):
        shop.apply()
    assert expect(api.get(f"/agents/{shop.agent}"))["rate_limit"] == 600


def test_the_gate_holds_until_the_draft_has_passed(shop, stored):
    from agents_app.models import Evaluation

    shop.config["skills"][shop.skill]["require_evaluation"] = True
    shop.apply()
    shop.define(shop.skill, "Finds an order.", executor=shop.executor)
    new = shop.add()
    assert "apply --drafts" in shop.plan()["blockers"][0]
    with pytest.raises(Refusal, match="has not passed an evaluation"):
        shop.apply()
    shop.apply("--drafts")
    assert shop.apply("--drafts")["changes"] == []
    assert (stored(shop.skill)["live_version"], stored(new)["live_version"]) == (1, None)
    skill = Skill.objects.get(name=shop.skill)
    passed = {"status": "finished", "verdict": "passed", "connection": "model"}
    Evaluation.objects.create(skill=skill, version=skill.versions.get(number=2), baseline=skill.live, **passed)
    shop.apply()
    assert (stored(shop.skill)["live_version"], stored(new)["live_version"]) == (2, 1)
    assert shop.run("plan").status == 0


def test_with_review_the_whole_apply_waits_and_is_asked_for_once(shop, api, unique, stored, cleanup):
    team = shop.config["team"] = unique("team")
    cleanup.callback(Team.objects.filter(name=team).update, require_review=False)
    shop.config["teams"] = {team: {"require_review": True}}
    shop.apply()
    shop.define(shop.skill, "Finds an order.", executor=shop.executor)
    commit = shop.commit()
    assert shop.plan()["needs_review"]
    request = shop.apply()["change_request"]
    assert shop.apply()["change_request"] == request and stored(shop.skill)["live_version"] == 1
    expect(api.post(f"/change-requests/{request['id']}/decision", json={"approve": True}))
    assert stored(shop.skill)["live_version"] == 2 and shop.run("plan").status == 0
    assert AuditRecord.objects.filter(action="folder.apply").last().after["commit"] == commit


def test_reverting_a_commit_withdraws_its_request(folder, api, unique, cleanup):
    team, name = unique("team"), folder.add()
    cleanup.callback(Team.objects.filter(name=team).update, require_review=False)
    folder.config |= {"team": team, "teams": {team: {"require_review": True}}}
    folder.apply()
    folder.define(name, "A mistake.")
    request = folder.apply()["change_request"]
    other = SkillFolder(folder.path.with_name("other"))
    other.apply()
    assert expect(api.get(f"/change-requests/{request['id']}"))["status"] == "waiting"
    folder.define(name)
    assert folder.apply()["changes"] == []
    assert expect(api.get(f"/change-requests/{request['id']}"))["status"] == "withdrawn"

    folder.config["skills"][name]["enabled"] = False
    assert folder.apply()["change_request"] is None


def test_eval_judges_the_folders_version_and_not_a_reverted_one(folder, unique, ranker):
    def evaluate():
        return run_command("eval", "--folder", folder.path, "--routing-only")

    name = folder.add({"allowlist": [unique("agent")]})
    folder.write("test-cases.jsonl", json.dumps({"message": "Find my order", "skill": name}))
    folder.apply()
    folder.define(name, "Finds an order.")
    with pytest.raises(Failed, match="Run apply --drafts first"):
        evaluate()
    for description in ("Finds an order.", "A mistake.", "Finds an order."):
        folder.define(name, description)
        folder.apply("--drafts")
    assert f"{name} v2 against v1: passed" in evaluate().output
    folder.apply()
    assert evaluate() == (0, "The folder releases no new version, so there is nothing to evaluate.\n")


def test_things_move_to_the_team_that_the_folder_names(shop, unique, stored):
    shop.config["skills"][shop.skill]["allowlist"] = ["*"]
    shop.apply()
    team = shop.config["team"] = unique("team")
    shop.config["teams"] = {team: None}
    shop.apply()
    assert (stored(shop.skill)["team"], stored(shop.skill)["allowlist"]) == (team, ["*"])
    assert shop.run("plan").status == 0


def test_code_comes_by_token_only_from_an_admin_and_with_the_setting(folder, remote, as_role, stored):
    name = folder.add(code=CODE, kind="query")
    editor = remote(as_role("editor").headers["Authorization"].split()[1])
    for folder.store, is_on in ((remote(), False), (editor, True)):
        with override_settings(REMOTE_CODE=is_on), pytest.raises(Failed, match="AGENT_SKILLS_REMOTE_CODE"):
            folder.apply()
    folder.store = remote()
    with override_settings(REMOTE_CODE=True):
        folder.apply()
    folder.store = editor
    folder.define(name, "The same code, in other words.", kind="query")
    folder.apply()
    assert stored(name)["live_version"] == 2


def test_a_workflow_may_use_what_its_step_gains_in_the_same_apply(folder, unique, stored):
    step, flow = folder.add(code=CODE), unique("flow")
    folder.apply()
    folder.define(step, parameters={"properties": {"id": {"type": "string"}}, "required": ["id"]})
    folder.write(
        "flow.json", json.dumps({"workflow_id": flow, "steps": [{"skill": step, "input_mapping": {"id": "n"}}]})
    )
    folder.apply()
    assert stored(flow)["definition"]["parameters"]["required"] == ["n"] and folder.run("plan").status == 0


def test_a_config_written_for_import_applies_unchanged(folder, unique, stored):
    name, agent = folder.add(code=CODE), unique("agent")
    folder.config = None
    entry = f'  {name}:\n    enabled: true\n    version: "2.1.0"\n    allowlist: ["{agent}"]\n'
    folder.write("config.yaml", f"skills:\n{entry}  expense_create:\n    enabled: false\n")
    assert "config.yaml:6: expense_create is in the config but has no folder" in folder.run("apply").output
    assert stored(name)["allowlist"] == [agent] and folder.run("plan").status == 0
    folder.write("config.yaml", f"skills:\n{entry.replace('true', 'false')}")
    folder.apply()
    assert stored(name)["enabled"] is False


def test_an_export_names_none_of_its_own_stores_addresses(folder, unique, tmp_path, monkeypatch):
    team, url = unique("team"), "https://staging.example.com"
    oauth = {"token_url": url, "client_id": "staging", "client_secret": SECRET, "audience": url, "resource": url}
    bridge = {"kind": "mcp", "command": "bridge", "args": ["--to", url]}
    per_user = {"url": url, "auth": "per_user", "oauth": oauth | {"authorization_url": url}}
    connections = {unique("erp"): per_user, unique("crm"): {"url": url, "auth": "forward"}, unique("bridge"): bridge}
    folder.config |= {"team": team, "teams": {team: None}, "connections": connections}
    folder.apply()
    run_command("export", tmp_path / "export", "--team", team)
    written = (tmp_path / "export/config.yaml").read_text()
    assert "staging" not in written and "_OAUTH_AUDIENCE}" in written and "'--to'" in written
    assert "auth: per_user" in written and "auth: forward" in written
    for variable in variables.names_in(written):
        monkeypatch.setenv(variable, {"ID": "staging", "SECRET": SECRET}.get(variable.rpartition("_")[2], url))
    assert run_command("plan", tmp_path / "export").status == 0


def test_an_export_is_equal_to_its_store(shop, api, unique, tmp_path, monkeypatch):
    team = shop.config["team"] = unique("team")
    shop.config["teams"] = {team: None}
    shop.config["agents"][shop.agent]["system_prompt"] = "Say $${name}.\nBe brief."
    shop.apply()
    shop.define(shop.skill, "Finds an order.", executor=shop.executor)
    shop.config["skills"][shop.skill]["rollout"] = {"percent": 5, "users": [7], "ramp": {"steps": [5, 50]}}
    shop.apply()
    copy = SkillFolder(tmp_path / "export")
    copy.config, prefix = None, shop.erp.upper()
    assert f"{prefix}_URL, {prefix}_AUTHORIZATION" in run_command("export", copy.path, "--team", team).output
    texts = [path.read_text() for path in copy.path.rglob("*.*")]
    assert not any(SECRET in text or "staging.example.com" in text for text in texts)
    monkeypatch.setenv(f"{prefix}_URL", "https://staging.example.com")
    monkeypatch.setenv(f"{prefix}_AUTHORIZATION", f"Bearer {SECRET}")
    assert copy.run("plan").status == 0
