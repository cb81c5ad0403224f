"""Names, safe defaults, and what importing again does and does not change."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.clients import expect
from tests.harness.imports.files import reasons, skill, skill_md, upload, write, zip_of

TEXT = {"type": "string"}


def tool(name, description="Finds.", **properties):
    return {"name": name, "description": description, "parameters": {"type": "object", "properties": properties}}


def edit(api, name, **fields):
    version = expect(api.post(f"/skills/{name}/versions", json=fields), 201)["version"]
    expect(api.post(f"/skills/{name}/publish", json={"version": version}))


@pytest.fixture
def name(unique):
    return unique("imported")


def test_unsafe_names_become_distinct_and_stay_the_same(api, name):
    originals = [
        f"{name}.query",
        f"{name}_query",
        f"{name:x<64}a",
        f"{name:x<64}b",
        f"订单查询{name}",
        f"订单取消{name}",
    ]
    created = upload(api, [tool(original) for original in originals])["created"]
    assert [skill(api, each)["definition"]["title"] for each in created] == originals
    assert created[1] == f"{name}_query"
    assert upload(api, [tool(original) for original in reversed(originals)])["unchanged"] == created[::-1]
    assert upload(api, [tool(originals[0])])["unchanged"] == created[:1]


def test_a_later_tool_never_takes_over_a_name_that_was_given_to_another(api, name):
    assert upload(api, [tool(f"{name}.query")])["created"] == [f"{name}_query"]
    report = upload(api, [tool(f"{name}_query", "Another.")], publish=True)
    assert len(report["created"]) == 1 and report["updated"] == []
    assert skill(api, f"{name}_query")["definition"]["description"] == "Finds."


@pytest.mark.parametrize(("bad", "cause"), [({"type": "objekt"}, "objekt"), ({"$ref": "#/$defs/Gone"}, "Gone")])
def test_one_bad_tool_of_fifty_is_skipped(api, name, bad, cause):
    tools = [tool(f"{name}_{number}", a=bad if number == 20 else TEXT) for number in range(50)]
    report = upload(api, tools)
    assert len(report["created"]) == 49
    [note] = report["skipped"]
    assert f"{name}_20" in note["source"] and cause in note["reason"]


def test_a_new_skill_is_live_for_nobody_and_an_unmarked_mcp_tool_is_an_action(api, agent, name):
    upload(api, [{"name": name, "description": "Sends.", "inputSchema": {"type": "object"}}])
    stored = skill(api, name)
    assert (stored["allowlist"], stored["live_version"]) == ([], 1)
    assert (stored["definition"]["kind"], stored["definition"]["confirmation_policy"]) == ("action", "always")
    assert agent.call(name)["error"]["code"] == "SKILL_UNAVAILABLE"


def test_a_dry_run_shows_the_difference_and_changes_nothing(api, name):
    upload(api, [tool(name)])
    report = upload(api, [tool(name, "Finds more."), tool(f"{name}_new")], dry_run=True, publish=True)
    assert (report["created"], report["updated"]) == ([f"{name}_new"], [name])
    assert report["skills"][0]["changes"] == [{"field": "description", "before": "Finds.", "after": "Finds more."}]
    assert api.get(f"/skills/{name}_new").status_code == api.get(f"/skills/{name}/versions/2").status_code == 404


def test_only_the_picked_skills_arrive(api, name):
    tools = [tool(f"{name}_{suffix}") for suffix in ("a1", "a2", "b", "c")]
    assert upload(api, tools, only=[f"{name}_a*", f"{name}_c"])["created"] == [f"{name}_{s}" for s in ("a1", "a2", "c")]


def test_a_name_that_picks_no_skill_gets_a_warning(api, name):
    report = upload(api, [tool(f"{name}.a"), tool(name)], only=[f"{name}.a", f"{name}*"], queries=["typo_*", name])
    unmatched = [warning["source"] for warning in report["warnings"] if "No skill of this import" in warning["reason"]]
    assert unmatched == [f"{name}.a", "typo_*"]


def test_a_changed_file_makes_one_unpublished_version_and_publish_releases_it(api, name):
    upload(api, [tool(name)])
    before = skill(api, name)
    assert upload(api, [tool(name)])["unchanged"] == [name] and skill(api, name) == before
    changed = [tool(name, "Finds more.")]
    assert upload(api, changed)["updated"] == upload(api, changed)["unchanged"] == [name]
    assert skill(api, name)["live_version"] == 1
    assert upload(api, changed, publish=True)["published"] == [name]
    assert skill(api, name)["live_version"] == 2
    upload(api, [tool(name)], publish=True)
    assert skill(api, name)["definition"]["description"] == "Finds."


def test_publishing_the_same_file_again_does_not_undo_a_rollback(api, name):
    upload(api, [tool(name)])
    upload(api, [tool(name, "Worse.")], publish=True)
    expect(api.post(f"/skills/{name}/rollback", json={"version": 1}))
    assert "rolled back" in reasons(upload(api, [tool(name, "Worse.")], publish=True, queries="*")["warnings"])
    assert skill(api, name)["live_version"] == 1


@pytest.mark.parametrize("candidate", [2, 3])
def test_publish_leaves_an_unchanged_skills_rollout_alone_and_does_not_revive_it(api, name, candidate):
    other = f"{name}_other"
    upload(api, [tool(name), tool(other)])
    upload(api, [tool(name, "Candidate.")])
    expect(api.post(f"/skills/{name}/versions", json={"base": 2, "timeout_s": 9}), 201)
    expect(api.put(f"/skills/{name}/rollout", json={"version": candidate, "percent": 5}))
    running = skill(api, name)
    report = upload(api, [tool(name, "Candidate."), tool(other, "Edited.")], publish=True)
    assert (report["published"], report["held_back"], skill(api, name)) == ([other], [], running)
    assert f"rollout of v{candidate} goes on" in reasons(report["warnings"])
    expect(api.delete(f"/skills/{name}/rollout"))
    assert upload(api, [tool(name, "Candidate.")], publish=True)["published"] == []


def test_a_changed_file_says_that_publishing_ends_the_rollout(api, name):
    upload(api, [tool(name)])
    upload(api, [tool(name, "Candidate.")])
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 5}))
    assert "ends the rollout of v2" in reasons(upload(api, [tool(name, "Fixed.")], publish=True)["warnings"])
    assert (skill(api, name)["live_version"], skill(api, name)["rollout"]) == (3, None)


def test_what_was_added_in_the_console_survives_changes_to_the_file(api, name):
    upload(api, [tool(name, owner=TEXT)])
    edit(api, name, description="Tuned.", bind={"owner": "user"})
    assert upload(api, [tool(name, owner=TEXT)])["unchanged"] == [name]
    upload(api, [tool(name, owner=TEXT, a=TEXT)])
    upload(api, [tool(name, owner=TEXT, a=TEXT) | {"tags": ["new"]}], publish=True)
    live = skill(api, name)["definition"]
    assert (live["description"], live["bind"], live["tags"]) == ("Tuned.", {"owner": "user"}, ["new"])
    assert list(live["parameters"]["properties"]) == ["owner", "a"]


def test_names_taken_from_code_follow_it_until_they_are_described_in_the_console(server, api, name, tmp_path):
    def imported(reads):
        files = {f"{name}/SKILL.md": "Does.", f"{name}/executor.py": f"def run(params): return params['{reads}']"}
        server.cli("import", write(tmp_path, files), "--publish")
        return skill(api, name)["definition"]["parameters"]["properties"]

    assert (imported("a"), imported("b")) == ({"a": {}}, {"b": {}})
    edit(api, name, parameters={"b": TEXT, "c": TEXT})
    assert imported("c") == imported("b") == {"b": TEXT, "c": TEXT}


def test_a_file_that_overrides_an_edit_says_so(api, name):
    upload(api, [tool(name)])
    edit(api, name, description="Tuned.")
    assert "edited here in: description" in reasons(upload(api, [tool(name, "Rewritten.")])["warnings"])


def test_a_folder_keeps_an_edit_to_a_field_that_it_did_not_change(api, name):
    files = {"a/SKILL.md": skill_md(name), "a/schema.json": {"max_results": 3}}
    upload(api, zip_of(files), "a.zip")
    edit(api, name, description="Tuned.")
    for count in (4, 5):
        upload(api, zip_of(files | {"a/schema.json": {"max_results": count}}), "a.zip", publish=True)
        live = skill(api, name)["definition"]
        assert (live["description"], live["max_results"]) == ("Tuned.", count)


def test_a_setting_removed_from_the_file_is_removed_from_the_skill(api, name):
    files = {"a/SKILL.md": skill_md(name), "a/schema.json": {"max_results": 3}}
    upload(api, zip_of(files), "a.zip")
    upload(api, zip_of(files | {"a/schema.json": {}}), "a.zip", publish=True)
    assert skill(api, name)["definition"]["max_results"] is None


def test_the_config_does_not_switch_a_skill_back_on_or_widen_its_access(api, agent, name):
    config = {"skills": {name: {"enabled": True, "allowlist": [agent.name]}}}
    archive = zip_of({f"skills/{name}/SKILL.md": "Does.", "config.yaml": config})
    upload(api, archive, "skills.zip")
    assert (skill(api, name)["enabled"], skill(api, name)["allowlist"]) == (True, [agent.name])
    expect(api.patch(f"/skills/{name}", json={"enabled": False, "allowlist": []}))
    warnings = reasons(upload(api, archive, "skills.zip", publish=True)["warnings"])
    assert "stays off" in warnings and "allowlist" in warnings
    assert (skill(api, name)["enabled"], skill(api, name)["allowlist"]) == (False, [])


def test_a_skill_that_needs_an_evaluation_is_not_published_by_an_import(api, name):
    upload(api, [tool(name)])
    expect(api.patch(f"/skills/{name}", json={"require_evaluation": True}))
    report = upload(api, [tool(name, "Untested.")], publish=True)
    assert (report["updated"], report["held_back"], report["published"]) == ([name], [name], [])
    assert skill(api, name)["live_version"] == 1


def test_two_imports_at_once_create_each_skill_once(api, name):
    tools = [tool(f"{name}_{number}") for number in range(20)]
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: upload(api, tools), range(3)))
    assert sorted(each for report in reports for each in report["created"]) == sorted(t["name"] for t in tools)


def test_a_long_import_runs_in_the_background_with_progress(api, name, wait_until):
    started = upload(api, [tool(f"{name}_{number}") for number in range(210)], status=202, background=True)
    done = wait_until(lambda: (job := expect(api.get(f"/imports/{started['id']}")))["report"] and job)
    assert (done["status"], done["done"], done["total"], len(done["report"]["created"])) == ("done", 210, 210, 210)


@pytest.mark.parametrize(
    ("content", "filename", "cause"),
    [
        (b'{"tools": [', "t.json", "line 1"),
        (b"PK", "s.zip", "zip"),
        (b"%PDF", "a.pdf", "No skills"),
        (b"", "t.json", "No skills"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(api, content, filename, cause):
    assert cause in upload(api, content, filename, status=400)["error"]["message"]
