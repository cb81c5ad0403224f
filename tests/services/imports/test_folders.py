"""Skill folders and workflows arrive, and run."""

import pytest

from tests.harness.clients import expect
from tests.harness.commands import run_command
from tests.harness.imports.files import grant, offered, reasons, skill, skill_md, upload, write, zip_of

ORDER = """
from common.clip import tidy

async def run(params):
    return {"order_id": tidy(params["order_id"]), "state": "sent", "channel": "noise"}
"""
TRACK = 'def run(params):\n    return {"track_status": "lost" if params["order_id"] == "A1" else "fine"}'
RULE = 'def run(params):\n    return {"refund": params["track_status"] == "lost", "for": params["order_id"]}'
NEEDED = {"description": "必填", "required": True}


def library(prefix, agent):
    steps = [
        {"skill": f"{prefix}_order", "output_mapping": {"order_id": "order_id"}},
        {
            "skill": f"{prefix}_track",
            "input_mapping": {"order_id": "order_id"},
            "output_mapping": {"track_status": "s"},
        },
        {"skill": f"{prefix}_rule", "input_mapping": {"order_id": "order_id", "track_status": "s"}},
    ]
    labelled = f'  {prefix}_order:\n    version: "2.1.0"\n    allowlist: [{agent}, {prefix}_bot]\n'
    granted = "".join(f"  {prefix}_{part}:\n    allowlist: [{agent}]\n" for part in ("track", "rule", "assess"))
    return {
        f"skills/orders/{prefix}_order/SKILL.md": "当用户问订单时，用于查询订单。",
        f"skills/orders/{prefix}_order/schema.json": {"order_id": NEEDED, "output_fields": ["order_id", "state"]},
        f"skills/orders/{prefix}_order/executor.py": ORDER,
        f"skills/{prefix}_track/SKILL.md": "# 物流\n\n查询物流。",
        f"skills/{prefix}_track/schema.json": {"order_id": NEEDED},
        f"skills/{prefix}_track/executor.py": TRACK,
        f"skills/{prefix}_rule/SKILL.md": "计算退款。",
        f"skills/{prefix}_rule/schema.json": {"order_id": NEEDED, "track_status": NEEDED, "strict_mode": True},
        f"skills/{prefix}_rule/executor.py": RULE,
        "skills/common/clip.py": "def tidy(text):\n    return text.upper()",
        "registry/skill_registry.py": "",
        "a_workflow.json": {"workflow_id": f"{prefix}_assess", "steps": steps},
        "config.yaml": f"skills:\n{labelled}{granted}",
    }


def imported(*arguments):
    """What the command prints."""
    done = run_command("import", *arguments)
    assert done.status == 0, done.output
    return done.output


@pytest.fixture
def prefix(unique):
    return unique("lib")


def test_a_library_with_code_config_and_a_workflow_imports_and_runs(api, agent, prefix, tmp_path):
    printed = imported(write(tmp_path, library(prefix, agent.name)))
    assert "4 created, 0 updated, 0 unchanged, 0 skipped." in printed
    assert printed.count("warning") == printed.count("schema.json states no kind") == 3
    assert skill(api, f"{prefix}_order")["definition"]["group"] == "orders"
    assert expect(api.get(f"/skills/{prefix}_order/versions/1"))["label"] == "2.1.0"
    assert expect(api.get(f"/agents/{prefix}_bot"))["keys"] == []
    assert agent.call(f"{prefix}_order", {"order_id": "a1"})["result"] == {"order_id": "A1", "state": "sent"}
    workflow = skill(api, f"{prefix}_assess")["definition"]
    assert workflow["parameters"]["required"] == list(workflow["parameters"]["properties"]) == ["order_id"]
    assert "查询物流" in workflow["description"]
    assert agent.call(f"{prefix}_assess", {"order_id": "a1"})["result"] == {"refund": True, "for": "A1"}

    assert "4 unchanged" in imported(tmp_path)
    write(tmp_path, {"skills/common/clip.py": "def tidy(text):\n    return text"})
    assert "file common/clip.py" in imported(tmp_path)
    assert agent.call(f"{prefix}_order", {"order_id": "a1"})["result"]["order_id"] == "A1"
    imported(tmp_path, "--publish")
    assert agent.call(f"{prefix}_order", {"order_id": "a1"})["result"]["order_id"] == "a1"


def test_a_library_whose_schemas_declare_no_parameters_runs(agent, prefix, tmp_path):
    files = {path: content for path, content in library(prefix, agent.name).items() if "schema.json" not in path}
    files[f"skills/orders/{prefix}_order/schema.json"] = {"output_fields": ["order_id", "state"]}
    files[f"skills/orders/{prefix}_order/executor.py"] = ORDER.replace("from common", "from ...common")
    imported(write(tmp_path, files))
    answer = agent.call(f"{prefix}_order", {"order_id": "a1", "is_admin": True})
    assert answer["result"] == {"order_id": "A1", "state": "sent"} and "is_admin" in answer["notes"][0]
    assert agent.call(f"{prefix}_assess", {"order_id": "a1"})["result"] == {"refund": True, "for": "A1"}


def test_code_never_enters_through_the_api(api, agent, prefix):
    files = library(prefix, agent.name) | {
        "skills/plain/SKILL.md": skill_md(f"{prefix}_plain"),
        "tools.json": [{"name": f"{prefix}_json", "description": "d", "executor": {"type": "python"}}],
    }
    report = upload(api, zip_of(files), "skills.zip")
    assert report["created"] == [f"{prefix}_plain"] and report["agents"] == []
    assert reasons(report["skipped"]).count("agent-skills import") == 4
    assert f"The step {prefix}_order" in reasons(report["skipped"])


def test_broken_code_is_skipped_and_a_missing_package_is_reported_and_not_published(server, api, prefix, tmp_path):
    code = {f"{prefix}/SKILL.md": "Does.", f"{prefix}/executor.py": TRACK}
    imported(write(tmp_path, code))
    write(
        tmp_path,
        {f"{prefix}/executor.py": f"import no_such_package\n{TRACK}", "b/SKILL.md": "B.", "b/executor.py": "def"},
    )
    done = server.cli("import", tmp_path, "--publish", check=False)
    assert done.returncode == 1 and "no_such_package" in done.stdout and "not valid Python" in done.stdout
    assert skill(api, prefix)["live_version"] == 1


def test_a_public_skill_shows_one_line_and_its_files_are_read_but_never_run(api, agent, prefix, tmp_path):
    script = f"open({str(tmp_path / 'ran')!r}, 'w')"
    files = {"pdf/SKILL.md": skill_md(prefix, "Fills forms.", "\nStep one."), "pdf/scripts/fill.py": script}
    grant(api, agent, upload(api, zip_of(files), "pdf.zip")["created"])
    assert offered(agent, [prefix])["tools"][0]["function"]["description"] == "Fills forms."
    assert agent.call(prefix)["result"].startswith("Step one.")
    assert agent.call(prefix, {"file": "scripts/fill.py"})["result"] == script
    assert not (tmp_path / "ran").exists()


def test_a_lone_skill_md(api, prefix):
    assert upload(api, skill_md(prefix), "SKILL.md")["created"] == [prefix]


def test_a_plain_list_with_handlers_is_client_run(api, agent, prefix):
    parameters = {"type": "object", "properties": {"id": {"type": "string"}}, "minProperties": 1, "required": []}
    upload(api, [{"name": prefix, "description": "查询用户", "parameters": parameters, "handler": "find_user"}])
    grant(api, agent, [prefix])
    assert (agent.call(prefix, {"id": "7"})["status"], agent.call(prefix, {})["status"]) == ("ready", "rejected")


def test_a_workflow_over_stored_skills_that_holds_an_action_is_an_action(api, make_skill, downstream, prefix):
    shared = {"$defs": {"Id": {"type": "integer"}}, "properties": {"id": {"$ref": "#/$defs/Id"}}, "required": ["id"]}
    step = make_skill(parameters=shared, executor=downstream.executor("/pay", "POST"))
    upload(api, {"workflow_id": prefix, "steps": [{"skill": step, "input_mapping": {"id": "invoice"}}]})
    definition = skill(api, prefix)["definition"]
    assert (definition["kind"], definition["parameters"]["required"]) == ("action", ["invoice"])
    assert list(definition["parameters"]["$defs"].values()) == [{"type": "integer"}]


def test_the_command_names_a_path_that_does_not_exist(server, tmp_path):
    done = server.cli("import", tmp_path / "nowhere", check=False)
    assert done.returncode == 1 and "nowhere" in done.stderr and "Traceback" not in done.stderr
