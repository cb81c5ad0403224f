import json
import shutil
import stat
from zipfile import ZipFile

import pytest

from tests.harness.clients import Agent, expect
from tests.harness.downstream import Downstream
from tests.harness.media import PNG
from tests.harness.server import Server
from tests.harness.trial import Trial

SECRET = "Bearer a-downstream-secret"
TEXT = "深圳市\ttab\nline \\N \\. 😀"
TEXT_PARAMETER = {"type": "object", "properties": {"text": {"type": "string"}}}


@pytest.fixture(scope="module")
def server():
    with Server() as private:
        yield private


@pytest.fixture(scope="module")
def shop(server):
    """A store with a secret, a version, a logged call and a result's file."""
    with Downstream() as shop, server.api.make_agent() as shop.agent:
        shop.connection = server.api.make_connection(shop.url, headers={"Authorization": SECRET})
        shop.skill = server.api.make_skill(
            description=TEXT, parameters=TEXT_PARAMETER, executor=shop.executor(), allowlist=["*"]
        )
        shop.call_id = shop.agent.call(shop.skill, {"text": TEXT})["call_id"]
        shop.on("/logo", PNG)
        logo = server.api.make_skill(executor=shop.executor("/logo"), allowlist=["*"])
        shop.call_with_file = shop.agent.call(logo)["call_id"]
        yield shop


@pytest.fixture
def backup(server, shop, tmp_path):
    server.cli("backup", tmp_path / "my store.zip")
    return tmp_path / "my store.zip"


def assert_is_the_shop(server, shop):
    api = server.api
    with Agent(server.url, shop.agent.name, shop.agent.key) as agent:
        assert expect(api.get(f"/skills/{shop.skill}"))["definition"]["description"] == TEXT
        assert expect(api.get(f"/calls/{shop.call_id}"))["arguments"] == {"text": TEXT}
        assert agent.call(shop.skill)["status"] == "ok"
        assert shop.requests[-1].headers["Authorization"] == SECRET
        assert agent.call(api.make_skill(allowlist=["*"]))["status"] == "ready"


def get_file(server, shop):
    with Agent(server.url, shop.agent.name, shop.agent.key) as agent:
        return agent.get(f"/calls/{shop.call_with_file}/files/1")


def test_a_backup_holds_no_secret_and_says_so(server, shop, tmp_path):
    printed = server.cli("backup", tmp_path / "store.zip").stdout

    assert "leaves out the secret key" in printed
    assert stat.S_IMODE((tmp_path / "store.zip").stat().st_mode) == 0o600
    with ZipFile(tmp_path / "store.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode()
    assert shop.skill in content
    for secret in (SECRET, shop.agent.key, server.token, (server.home / "secret_key").read_text().strip()):
        assert secret not in content


def test_a_round_trip_while_serving_undoes_later_changes_and_repeats_no_action(server, shop, tmp_path):
    refund = server.api.make_skill(executor=shop.executor("/refund", "POST"), allowlist=["*"])
    switched = server.api.make_skill(allowlist=["*"])
    held = shop.agent.call(refund)["call_id"]
    server.cli("backup", tmp_path / "store.zip")
    assert expect(shop.agent.post(f"/calls/{held}/confirm", json={"approve": True}))["status"] == "ok"
    expect(server.api.patch(f"/skills/{switched}", json={"enabled": False}))
    later = server.api.make_skill(allowlist=["*"])

    server.cli("restore", tmp_path / "store.zip")

    for _ in range(4):
        assert shop.agent.call(switched, headers={"Connection": "close"})["status"] == "ready"
        assert shop.agent.call(later, headers={"Connection": "close"})["status"] == "rejected"
    shop.agent.post(f"/calls/{held}/confirm", json={"approve": True})
    assert expect(shop.agent.get(f"/calls/{held}"))["status"] == "ok"
    assert len(shop.sent_to("/refund")) == 1

    server.cli("restore", max(server.home.glob("before-restore-*.zip")))
    assert shop.agent.call(later)["status"] == "ready"


@pytest.mark.slow
def test_a_backup_and_restore_under_load_disturb_no_call(server, tmp_path):
    def round_trip(trial):
        server.cli("backup", tmp_path / "store.zip")
        server.cli("restore", tmp_path / "store.zip")

    assert Trial(server).run(round_trip).broken == {}


@pytest.mark.slow
def test_moving_to_an_external_postgres_needs_the_key(server, shop, backup, idle_server, external):
    refused = idle_server(**external).cli("restore", backup, check=False)
    assert refused.returncode == 1
    assert "another secret key" in refused.stderr

    moved = idle_server(**external | {"SECRET_KEY": (server.home / "secret_key").read_text()})
    moved.cli("restore", backup)
    assert_is_the_shop(moved.start(), shop)
    assert get_file(moved, shop).content == PNG


def test_a_lost_key_is_named_and_costs_only_what_it_encrypted(server, shop, backup, unused_server):
    moved = unused_server()
    shutil.copy(server.home / "secret_key", moved.home)
    moved.cli("restore", backup)
    (moved.home / "secret_key").unlink()

    assert "not the one that this store was made with" in moved.cli("serve", "--port", 0, check=False).stderr
    told = moved.cli("accept-key").stdout
    assert shop.connection in told and "files and unmasked results of earlier calls cannot be read" in told
    moved.start()
    expect(moved.api.patch(f"/connections/{shop.connection}", json={"headers": {"Authorization": SECRET}}))
    assert_is_the_shop(moved, shop)
    assert expect(moved.api.get(f"/calls/{shop.call_with_file}"))["status"] == "ok"
    assert expect(get_file(moved, shop), 409)["error"]["code"] == "WRONG_SECRET_KEY"


def test_a_backup_from_before_a_migration_is_brought_up_to_date(server, shop, tmp_path):
    server.python(
        "from django.core.management import call_command\n"
        "from console.server.backups import backup; import pathlib\n"
        "call_command('migrate', 'axes', '0005', verbosity=0)\n"
        f"backup.write(pathlib.Path({str(tmp_path / 'old.zip')!r}))"
    )
    with ZipFile(tmp_path / "old.zip") as archive:
        assert "axes_accessfailurelog" not in archive.namelist()

    server.cli("restore", tmp_path / "old.zip")

    assert server.sql("SELECT count(*) FROM axes_accessfailurelog") == [{"count": 0}]
    assert shop.agent.call(shop.skill)["status"] == "ok"


def rewritten(path, name, change):
    with ZipFile(path) as archive, ZipFile(path.with_suffix(".changed"), "w") as copy:
        for entry in archive.namelist():
            copy.writestr(entry, change(archive.read(entry)) if entry == name else archive.read(entry))
    return path.with_suffix(".changed")


def test_a_bad_backup_changes_nothing(server, shop, backup):
    later = server.api.make_skill()

    def assert_refused(path, message):
        done = server.cli("restore", path, check=False)
        assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
        assert server.api.get(f"/skills/{later}").status_code == 200

    def from_the_future(manifest):
        return json.dumps(json.loads(manifest) | {"migrations": [["skills_app", "9999_future"]]})

    assert_refused(backup.with_name("absent.zip"), "No such file")
    assert_refused(rewritten(backup, "manifest.json", from_the_future), "newer release")
    assert_refused(rewritten(backup, "skills_app_version", lambda rows: b""), "is damaged")
    backup.write_bytes(backup.read_bytes()[:-100])
    assert_refused(backup, "is damaged")
