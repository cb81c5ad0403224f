"""The console and git share the store."""

import io
import json
import shutil
import zipfile

import pytest

from agents_app.models import Folder, Rollout
from agents_app.releases import guard, publishing, ramp
from skills_app.accounts.actor import GUARD
from skills_app.core.guard.vocabulary import Alarm
from tests.harness.clients import expect
from tests.harness.folders import SkillFolder, git


def drift_of(report):
    return {(drift["name"], field["field"]) for drift in report["drift"] for field in drift["fields"]}


def roll_out(folder, name, **settings):
    folder.apply()
    folder.define(name, "The second version.")
    folder.config["skills"][name]["rollout"] = {"percent": 5} | settings
    folder.apply()
    return Rollout.objects.get(skill__name=name)


def test_a_switch_off_survives_other_merges_until_the_folder_agrees_or_forces(folder, api, stored):
    name = folder.add({"enabled": True})
    folder.apply()
    expect(api.patch(f"/skills/{name}", json={"enabled": False}))
    folder.define(name, "Another description.")
    assert drift_of(folder.apply()) == {(name, "enabled")}
    assert (stored(name)["enabled"], stored(name)["live_version"]) == (False, 2)
    status, text = folder.run("plan")
    assert status == 2 and "has drifted: changed by admin" in text and "false in the store, true in the folder" in text
    folder.apply("--force")
    assert stored(name)["enabled"] is True

    expect(api.patch(f"/skills/{name}", json={"enabled": False}))
    folder.config["skills"][name]["enabled"] = False
    assert folder.run("plan").status == 0
    folder.apply()
    folder.config["skills"][name]["enabled"] = True
    folder.apply()
    assert stored(name)["enabled"] is True


def test_granting_one_agent_does_not_bring_back_a_revoked_one(folder, api, stored, unique):
    revoked, kept, new = (unique("agent") for _ in range(3))
    name = folder.add({"allowlist": [revoked, kept]})
    folder.apply()
    expect(api.patch(f"/skills/{name}", json={"allowlist": [kept]}))
    folder.config["skills"][name]["allowlist"].append(new)
    folder.apply()
    assert stored(name)["allowlist"] == [kept, new]


def test_a_rollout_that_the_guard_ended_stays_ended_until_its_definition_changes(folder, stored):
    name = folder.add()
    alarm = Alarm(**dict.fromkeys(Alarm.__dataclass_fields__, 0))
    guard._roll_back(roll_out(folder, name), alarm)
    folder.add()
    assert (name, "rollout") in drift_of(folder.apply())
    assert "the guard ended its rollout" in folder.run("plan").output
    del folder.config["skills"][name]["rollout"]
    folder.apply()
    assert (stored(name)["live_version"], stored(name)["rollout"]) == (1, None)
    folder.define(name, "The mended version.")
    folder.apply()
    assert stored(name)["live_version"] == 3 and folder.run("plan").status == 0


def test_a_change_to_shared_code_does_not_undo_a_rollback_and_force_does(folder, stored):
    name = folder.add(code="def run(params):\n    return 1\n", kind="query")
    folder.write("skills/common/clip.py", "LIMIT = 1\n")
    folder.apply()
    folder.write(f"skills/{name}/executor.py", "def run(params):\n    return 1 / 0\n")
    folder.apply()
    publishing.roll_back(GUARD, name, 1)
    folder.write("skills/common/clip.py", "LIMIT = 2\n")
    assert drift_of(folder.apply()) == {(name, "file executor.py")} and stored(name)["live_version"] == 1
    folder.apply("--force")
    assert stored(name)["live_version"] == 3


def test_a_ramps_progress_is_kept_and_is_no_drift(folder, stored):
    name = folder.add()
    rollout = roll_out(folder, name, ramp={"steps": [5, 25, 100]})
    guard._step_up(rollout, ramp.progress(rollout))
    assert folder.run("plan").status == 0
    folder.config["skills"][name]["rollout"]["users"] = ["ann"]
    folder.apply("--force")
    assert (stored(name)["rollout"]["percent"], stored(name)["rollout"]["users"]) == (25, ["ann"])
    del folder.config["skills"][name]["rollout"]
    folder.apply()
    assert (stored(name)["live_version"], stored(name)["rollout"]) == (2, None)
    folder.define(name)
    assert folder.apply()["changes"][0]["summary"] == "roll back to v1"


def test_a_change_to_shared_code_neither_restarts_a_ramp_nor_ends_a_pause(folder, api, stored):
    def change_shared_code(limit):
        folder.write("skills/common/clip.py", f"LIMIT = {limit}\n")
        drift, rollout = drift_of(folder.apply()), stored(name)["rollout"]
        return rollout["version"], rollout["percent"], drift

    name = folder.add(code="def run(params):\n    return 1\n", kind="query")
    rollout = roll_out(folder, name, ramp={"steps": [5, 25, 100]})
    guard._step_up(rollout, ramp.progress(rollout))
    assert change_shared_code(1) == (3, 25, set())
    expect(api.put(f"/skills/{name}/rollout", json={"version": 3, "percent": 0}))
    assert change_shared_code(2) == (4, 0, {(name, "rollout.percent"), (name, "rollout.ramp")})
    folder.define(name, "The mended version.")
    assert change_shared_code(2) == (5, 5, set())


def test_an_edit_in_the_console_survives_a_change_to_another_field(folder, api, new_version, stored):
    name = folder.add()
    folder.apply()
    expect(api.post(f"/skills/{name}/publish", json={"version": new_version(name, timeout_s=30, max_chars=99)}))
    folder.define(name, "Another description.", max_chars=50)
    report = folder.apply()
    assert [field["field"] for field in report["changes"][0]["fields"] if field["overwrites"]] == ["max_chars"]
    definition = stored(name)["definition"]
    assert (definition["description"], definition["timeout_s"]) == ("Another description.", 30)
    assert drift_of(report) == drift_of(folder.plan()) == {(name, "timeout_s")}


def test_prune_archives_only_what_this_folder_made(folder, tmp_path, make_skill, stored):
    other = SkillFolder(tmp_path / "other")
    others, made, adopted = other.add(), folder.add(), make_skill()
    folder.define(adopted)
    folder.config["skills"][adopted] = {}
    other.apply()
    folder.apply()
    folder.remove(made)
    folder.remove(adopted)
    assert folder.apply()["left"] == [made] and not stored(made)["archived"]
    folder.apply("--prune")
    assert [stored(name)["archived"] for name in (made, adopted, others)] == [True, False, False]
    assert folder.run("plan").status == 0
    folder.define(made)
    folder.apply()
    assert not stored(made)["archived"]


@pytest.mark.parametrize("way", ["clone", "shallow clone of a remote", "named copy"])
def test_a_folder_is_the_same_wherever_it_is_checked_out(folder, tmp_path, unique, way):
    name, copy = folder.add(), SkillFolder(tmp_path / "copy")
    folder.add()
    if way == "named copy":
        folder.config["folder"] = unique("folder")
        shutil.copytree(folder.path, copy.path, dirs_exist_ok=True)
    else:
        folder.commit()
        git(tmp_path, "clone", *(["--depth", "1"] if way != "clone" else []), f"file://{folder.path}", copy.path)
    if way == "shallow clone of a remote":
        git(folder.path, "remote", "add", "origin", f"git@git.example.com:acme/{name}.git")
        git(copy.path, "remote", "set-url", "origin", f"https://ci:password@git.example.com/acme/{name}")
    folder.apply()
    copy.config = folder.config
    copy.remove(name)
    assert copy.plan()["left"] == [name]


def test_a_case_goes_with_its_line_and_a_deleted_one_stays_deleted(folder, api, agent):
    name = folder.add({"allowlist": [agent.name]})

    def cases():
        return expect(api.get("/test-cases", params={"skill": name}))["results"]

    folder.write("test-cases.csv", f"message,skill\none,{name}\ntwo,{name}\n")
    folder.apply()
    [first] = (case["id"] for case in cases() if case["message"] == "one")
    assert api.delete(f"/test-cases/{first}").status_code == 204
    folder.write("test-cases.csv", f"message,skill\none,{name}\nthree,{name}\n")
    assert len(folder.apply()["drift"]) == 1 and [case["message"] for case in cases()] == ["three"]


def test_the_downloaded_files_end_the_drift_and_keep_comments(folder, api, unique, new_version, open_console):
    name, agent, erp = folder.add(), unique("agent"), unique("erp")
    folder.config = None
    config = f"""folder: {name}
connections:
  {erp}:
    url: ${{NO_SUCH_URL:-https://erp.example.com}}
    headers: {{X-Key: written-secret}}
agents:
  {agent}: {{rate_limit: 600}}
skills:
  # Ask the shop team first.
  {name}:
    enabled: true  # since May
    allowlist: [{agent}]
"""
    folder.write("config.yaml", config)
    folder.write("test-cases.jsonl", json.dumps({"message": "hello", "skill": name}))
    folder.apply()
    console, known = open_console("editor"), Folder.objects.get(name=name)
    assert b"Managed from git" in console.get(f"/skills/{name}").content
    expect(api.patch(f"/skills/{name}", json={"enabled": False, "allowlist": []}))
    expect(api.patch(f"/agents/{agent}", json={"rate_limit": 5}))
    expect(api.put(f"/skills/{name}/rollout", json={"version": new_version(name, timeout_s=30), "percent": 10}))
    [case] = expect(api.get("/test-cases", params={"skill": name}))["results"]
    expect(api.patch(f"/test-cases/{case['id']}", json={"arguments": {"id": 1}}))
    assert len(expect(api.get(f"/folders/{known.id}"))["drift"]) == 3
    for page in (f"/skills/{name}", f"/agents/{agent}", f"/folders/{known.id}"):
        assert f"/folders/{known.id}/changed-files" in console.get(page).content.decode()

    archive = zipfile.ZipFile(io.BytesIO(console.get(f"/folders/{known.id}/changed-files").content))
    archive.extractall(folder.path)
    downloaded = (folder.path / "config.yaml").read_text()
    assert "# Ask the shop team first." in downloaded and "# since May" in downloaded and "NO_SUCH_URL" in downloaded
    assert not any(b"written-secret" in archive.read(path) for path in archive.namelist())
    folder.write("config.yaml", downloaded.replace(f"${{{erp.upper()}_X_KEY}}", "written-secret"))
    assert folder.run("plan").status == 0
    folder.apply()
    assert expect(api.get(f"/folders/{known.id}"))["drift"] == []
