"""`agent-skills-client sync`, from the real store into a real folder."""

import itertools
import json
import os
import shutil

import httpx2
import pytest
import skills_ref
import yaml

from agent_skills_client.__main__ import main
from agent_skills_client.sync import Source
from skills_app.files.naming import slug
from skills_app.files.trees import zipped
from tests.harness.clients import Client, expect
from tests.harness.imports.files import upload
from tests.harness.skill_folders import FILES, import_folder

SECOND = {"scripts/run.sh": b"echo two\n", "assets": b"now a file", "more/new.txt": b"new"}


@pytest.fixture
def root(tmp_path):
    return tmp_path / ".claude/skills"


@pytest.fixture
def sync(server, agent, root, monkeypatch, capsys):
    monkeypatch.setattr(Source, "http", property(lambda _: httpx2.Client(transport=Client.transports[server.url])))

    def run(*options, status=0, key=agent.key):
        monkeypatch.setenv("AGENT_SKILLS_KEY", key)
        ended = main(["sync", str(root), "--url", server.url, *options])
        said = "".join(capsys.readouterr())
        assert status in (ended, None), said
        return said

    return run


@pytest.fixture
def skill(api, agent, unique):
    return import_folder(api, agent, unique("Release_notes"))


@pytest.fixture
def home(root, skill):
    return root / slug(skill)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def bundled(folder):
    return {path: content for path, content in contents(folder).items() if path != "SKILL.md"}


def switch(api, skill, enabled):
    expect(api.patch(f"/skills/{skill}", json={"enabled": enabled}))


def test_a_folder_follows_publishing_rollouts_rollbacks_and_the_allowlist(sync, api, agent, skill, home):
    assert f"added {home.name}, version 1" in sync()
    assert skills_ref.validate(home) == []
    assert bundled(home) == FILES
    assert [path for path in FILES if os.access(home / path, os.X_OK)] == ["scripts/run.sh"]

    import_folder(api, agent, skill, "Second.", SECOND, publish=False)
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 0, "users": ["li"]}))
    assert sync().startswith("1 up to date")
    assert f"updated {home.name}, version 2" in sync("--user", "li")
    assert (bundled(home), os.access(home / "scripts/run.sh", os.X_OK)) == (SECOND, False)

    expect(api.post(f"/skills/{skill}/publish", json={"version": 2}))
    assert sync().startswith("1 up to date")
    expect(api.post(f"/skills/{skill}/rollback", json={"version": 1}))
    sync()
    assert bundled(home) == FILES and "First." in (home / "SKILL.md").read_text()

    expect(api.patch(f"/skills/{skill}", json={"allowlist": []}))
    assert f"removed {home.name}" in sync()
    assert not home.exists() and not contents(home.parent / ".agent-skills/records")
    assert agent.get(f"/skill-folders/{home.name}/files").status_code == 404
    reads = expect(api.get("/calls", params={"skill": skill}))["results"]
    assert [(read["channel"], read["version"]) for read in reads] == [("skill_md", number) for number in (1, 2, 1)]


def test_every_name_gets_a_valid_folder_that_it_keeps(sync, api, agent, root, make_skill, unique):
    def make(name):
        return make_skill(name=name, executor={"type": "instructions"}, instructions="Be brief.")

    def folders():
        return {each["skill"]: each["name"] for each in expect(agent.get("/skill-folders"))["folders"]}

    first = make(unique("order_query"))
    import_folder(api, agent, "退款流程" + "".join(chr(0x4E00 + ord(letter)) for letter in unique("a")))
    before = folders()
    for name in (slug(first), first.upper(), first.ljust(64, "_")):
        make(name)

    assert before[first] == slug(first) and before.items() < folders().items()
    assert sync().endswith(f"5 up to date in {root}.\n")
    assert [skills_ref.validate(root / name) for name in set(folders().values())] == [[]] * 5


@pytest.mark.parametrize(
    "fields",
    [
        {"executor": {"type": "client"}},
        {"confirmation_policy": "always"},
        {"rules": [{"check": "user == 'boss'", "message": "Only for the boss."}]},
    ],
)
def test_a_skill_that_is_more_than_text_is_no_folder(agent, make_skill, fields):
    skill = make_skill(**{"executor": {"type": "instructions"}, "instructions": "Secret."} | fields)
    assert expect(agent.get("/skill-folders"))["folders"] == []
    assert agent.get(f"/skill-folders/{slug(skill)}/files").status_code == 404


def test_a_persons_own_files_stay(sync, api, skill, root, home):
    sync()
    (root / "mine").mkdir()
    for path in (root / "mine/SKILL.md", home / "scripts/notes.txt"):
        path.write_text("mine")
    (home / "assets/logo.png").unlink()
    (home / "scripts/run.sh").chmod(0o644)
    sync()
    assert bundled(home) == FILES | {"scripts/notes.txt": b"mine"} and os.access(home / "scripts/run.sh", os.X_OK)

    switch(api, skill, False)
    sync()
    assert (contents(home), contents(root / "mine")) == ({"scripts/notes.txt": b"mine"}, {"SKILL.md": b"mine"})


@pytest.mark.parametrize("case", ["edited, then updated", "edited, then withdrawn", "there before"])
def test_an_edit_is_kept_until_force_moves_it_to_a_backup(sync, api, agent, skill, root, home, case):
    home.mkdir(parents=True) if case == "there before" else sync()
    (home / "SKILL.md").write_text("mine")
    before = contents(home)
    switch(api, skill, False) if "withdrawn" in case else import_folder(api, agent, skill, "Second.", SECOND)

    assert f"you wrote or changed {home.name}/SKILL.md" in sync(status=2)
    assert contents(home) == before
    said = sync("--force")
    [backup] = root.glob(".agent-skills/backup-*")
    assert str(backup) in said and contents(backup) == {f"{home.name}/SKILL.md": b"mine"}
    assert bundled(home) == ({} if "withdrawn" in case else SECOND)


@pytest.mark.parametrize("link", ["", "scripts", "scripts/run.sh"])
def test_nothing_is_written_through_a_link(sync, api, agent, skill, home, tmp_path, link):
    sync()
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (home / link).rename(elsewhere / "moved")
    (home / link).symlink_to(elsewhere / "moved")
    before = contents(elsewhere)
    import_folder(api, agent, skill, "Second.", SECOND)

    sync(status=2)
    sync("--force")
    assert (contents(elsewhere), bundled(home)) == (before, SECOND)


@pytest.mark.parametrize(
    ("name", "path", "cause"),
    [
        ("../out", "SKILL.md", "not the name"),
        ("fine", "../../out", "not a path inside"),
        ("fine", "..\\out", "not a path inside"),
        ("fine", "TMP/out", "not a path inside"),
        ("fine", "SKILL.md", "does not match its digest"),
    ],
)
def test_a_wrong_answer_from_the_server_writes_nothing(sync, monkeypatch, tmp_path, name, path, cause):
    files = {path.replace("TMP", str(tmp_path)): {"digest": "sha256:0", "executable": False, "content": "eA=="}}
    folder = {"name": name, "version": 1, "files": files}
    monkeypatch.setattr(Source, "_get", lambda *_: {"agent": "a", "folders": [folder]} | folder)
    assert cause in sync(status=2)
    assert list(contents(tmp_path)) == [".claude/skills/.agent-skills/lock"]


def test_a_refused_key_or_a_damaged_record_changes_nothing(sync, root, home):
    sync()
    before = contents(home)
    assert "401" in sync(key="wrong", status=1)
    (root / f".agent-skills/records/{home.name}.json").write_text(json.dumps([1]))
    assert "is damaged" in sync(status=1)
    assert contents(home) == before


def test_two_agents_share_a_folder(sync, api, make_agent, unique, root, home):
    other = make_agent()
    theirs = root / slug(import_folder(api, other, unique("theirs")))
    sync()
    sync(key=other.key)
    sync()
    assert bundled(home) == bundled(theirs) == FILES


@pytest.mark.parametrize(("options", "expected"), [(["--user", "li"], SECOND), ([], FILES)], ids=["onward", "back"])
def test_an_interruption_at_any_step_is_mended_by_the_next_run(
    sync, api, agent, skill, root, home, monkeypatch, options, expected
):
    sync()
    shutil.copytree(root, saved := root.with_name("saved"))
    import_folder(api, agent, skill, "Second.", SECOND, publish=False)
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 0, "users": ["li"]}))

    def failing(function, steps):
        def step(*arguments, **options):
            if not next(steps):
                raise KeyboardInterrupt
            return function(*arguments, **options)

        return step

    for allowed in itertools.count():
        shutil.rmtree(root)
        shutil.copytree(saved, root)
        with monkeypatch.context() as patch:
            steps = itertools.count(allowed, -1)
            for name in ("replace", "unlink", "rmdir", "mkdir"):
                patch.setattr(os, name, failing(getattr(os, name), steps))
            if "Interrupted" not in sync("--user", "li", status=None):
                break
        sync(*options)
        assert bundled(home) == expected
    assert allowed > 10


def test_a_coding_agents_own_settings_stay_where_it_reads_them_but_hooks_do_not(sync, api, agent, root, unique):
    name = slug(unique("deploy"))
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "echo --- done", "timeout": 30}]}]}
    settings = {"disable-model-invocation": True, "user-invocable": False, "argument-hint": "[env]"}
    written = yaml.dump({"name": name, "description": "Deploys.", "hooks": hooks, **settings})
    [skill] = upload(api, zipped({f"{name}/SKILL.md": f"---\n{written}---\nGo.".encode()}), "s.zip")["created"]
    expect(api.patch(f"/skills/{skill}", json={"allowlist": [agent.name]}))
    sync()
    delivered = yaml.safe_load((root / name / "SKILL.md").read_text().split("---")[1])
    assert {key: delivered.get(key) for key in settings} == settings
    assert "hooks" not in delivered and "echo" in delivered["metadata"]["hooks"]
