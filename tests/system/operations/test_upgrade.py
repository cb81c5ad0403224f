"""Stores that were made by released versions open whole. See released/record.py."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from bench import log_upgrade
from tests.harness.clients import Agent, Api, expect
from tests.harness.downstream import Downstream
from tests.system.operations.released.data_folder import make_data_folder
from tests.system.operations.released.record import ARGUMENTS, KEY, SECRET

pytestmark = pytest.mark.slow

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("released/*/facts.json"))


def like(old, new):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: like(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(like, old, new))
    return new


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("source", ["data folder", "backup"])
def test_a_released_store_opens_whole(unused_server, release, source):
    facts = json.loads((release / "facts.json").read_text())
    # With no sweeper, which would forget the idempotency key of a call this old.
    server = unused_server(SECRET_KEY=KEY, subcommand="web")
    if source == "backup":
        server.cli("restore", release / "backup.zip")
    else:
        make_data_folder(server, release.name)
    server.token = facts["token"]
    api = server.start().api

    with ZipFile(release / "backup.zip") as archive:
        for table in (name for name in archive.namelist() if name.startswith(("skills_app", "agents_app"))):
            assert server.sql(f"SELECT count(*) FROM {table}")[0]["count"] >= archive.read(table).count(b"\n"), table
    for path, answer in facts["answers"].items():
        assert like(answer, expect(api.get(path))) == answer, path

    assert [team["name"] for team in expect(api.get("/teams"))["results"]] == ["default"]
    assert {token["expires_at"] for token in server.sql("SELECT expires_at FROM skills_app_token")} == {None}
    with Api(server.url, server.token_of("editor")) as editor:
        for path in (path for path in facts["answers"] if path != "/users"):
            assert expect(editor.get(path)) == expect(api.get(path)), path
        assert expect(editor.get("/audit"))["results"] == expect(api.get("/audit"))["results"]
        expect(editor.post("/skills/cancel/versions", json={"description": "An editor still edits."}), 201)
        for path in ("/users", "/webhooks"):
            assert editor.get(path).status_code == 403
        assert editor.patch("/connections/shop", json={"max_concurrent": 1}).status_code == 403
        assert editor.put("/teams/default/members/editor", json={"role": "owner"}).status_code == 403

    with Downstream() as shop, Agent(server.url, "support", facts["key"]) as agent:
        server.sql("UPDATE skills_app_connection SET url = %s", [shop.url])
        api.make_agent().close()  # Workers reload connections after any such change.
        again = agent.call("refund", ARGUMENTS, user="ann", headers={"Idempotency-Key": "once"})
        assert (again["call_id"], again["status"], shop.requests) == (facts["keyed_call"], "ok", [])
        assert agent.call("lookup", ARGUMENTS, user="tester")["version"] == 2
        assert shop.requests[0].headers["Authorization"] == SECRET


def test_an_upgrade_that_is_killed_goes_on_and_loses_no_call():
    calls, keys = log_upgrade.survives_a_kill(2000)
    assert calls > 2000 and keys > 400
