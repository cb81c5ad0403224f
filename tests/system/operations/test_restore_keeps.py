"""A restore undoes edits. It gives back nothing that was taken away, and forgets no action."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.harness.browser import session_cookies
from tests.harness.clients import Agent, Api, expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server
from tests.harness.signing_in import McpApp, plain_client


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A store that was backed up, changed, and then restored twice."""
    with ExitStack() as stack:
        server, shop = stack.enter_context(Server()), stack.enter_context(Downstream())
        api, backup = server.api, tmp_path_factory.mktemp("backup") / "store.zip"
        shop.connection = api.make_connection(shop.url)
        shop.on("/slow", status=504)
        agents = {name: stack.enter_context(api.make_agent(name)) for name in ("kept", "revoked", "rotated", "off")}
        tokens = {}
        for name in ("untouched", "revoked", "inactive", "deleted", "demoted", "promoted"):
            expect(api.post("/users", json={"name": name, "role": "editor"}), 201)
            tokens[name] = stack.enter_context(Api(server.url, server.token_of(name)))

        def action(path):
            return api.make_skill(executor=shop.executor(path, "POST"), confirmation_policy="never", allowlist=["*"])

        def call(skill, key=None, **body):
            return agents["kept"].call(skill, headers={"Idempotency-Key": key} if key else None, **body)

        refund, slow = action("/refund"), action("/slow")
        call(refund, user="erased-user")
        settled = call(slow)["call_id"]
        for name in ("kept", "revoked", "rotated"):
            expect(api.patch(f"/agents/{name}", json={"sign_in": True}))
        browser = stack.enter_context(plain_client(server, cookies=session_cookies(server, "promoted")))
        app = McpApp(server, "kept", browser).sign_in()
        expect(app.send("tools/list"))
        groups = [expect(api.post("/sign-on-groups", json={"group": name, "role": "editor"})) for name in "abc"]
        server.cli("backup", backup)

        app.http.post("/oauth/revoke", data={"client_id": app.client_id, "token": app.tokens["refresh_token"]})
        expect(api.patch("/agents/revoked", json={"sign_in": False}))
        expect(api.patch("/agents/rotated", json={"sign_in_teams": ["default"]}))
        expect(api.post("/sign-on-groups", json={"group": "b", "role": "viewer"}))
        assert api.delete(f"/sign-on-groups/{groups[2]['id']}").is_success
        [key] = expect(api.get("/agents/revoked"))["keys"]
        assert api.delete(f"/agents/revoked/keys/{key['id']}").is_success
        new_key = expect(api.post("/agents/rotated/keys", json={"overlap_s": 0}), 201)["key"]
        agents["new key"] = stack.enter_context(Agent(server.url, "rotated", new_key))
        expect(api.patch("/agents/off", json={"enabled": False}))
        [token] = server.sql("SELECT id FROM skills_app_token WHERE prefix = %s", [tokens["revoked"].token[:9]])
        assert api.delete(f"/tokens/{token['id']}").is_success
        assert api.delete("/users/deleted").is_success
        for name, changes in [("inactive", {"active": False}), ("demoted", {"role": "viewer"})]:
            expect(api.patch(f"/users/{name}", json=changes))
        expect(api.patch("/users/promoted", json={"role": "admin"}))
        server.sql("UPDATE skills_app_user SET password = 'a new hash' WHERE username = 'untouched'")
        expect(api.post("/erasures", json={"user": "erased-user"}))
        expect(api.post(f"/calls/{settled}/outcome", json={"happened": True}))
        later = action("/later")
        keyed = {skill: call(skill, f"key of {skill}")["call_id"] for skill in (refund, later)}
        unknown = call(slow)["call_id"]

        for _ in range(2):
            server.cli("restore", backup)
        yield SimpleNamespace(**locals())


def test_keys_that_were_ended_stay_ended(store):
    working = {name for name, agent in store.agents.items() if agent.get("/tools").is_success}
    assert working == {"kept", "new key"}


def test_people_regain_nothing(store):
    roles = {name: client.get("/me").json().get("role") for name, client in store.tokens.items()}
    gone = dict.fromkeys(["revoked", "inactive", "deleted"])
    assert roles == gone | {"untouched": "editor", "demoted": "viewer", "promoted": "editor"}
    passwords = store.server.sql("SELECT password FROM skills_app_user WHERE username = 'untouched'")
    assert passwords == [{"password": "a new hash"}]


def test_sign_ins_end_and_agents_stay_closed_to_people(store):
    assert (store.app.call(store.refund).status_code, store.app.refresh().status_code) == (401, 400)
    store.browser.cookies = session_cookies(store.server, "promoted")
    expect(store.app.sign_in().send("tools/list"))
    agents = [expect(store.api.get(f"/agents/{name}")) for name in ("revoked", "rotated")]
    assert [(agent["sign_in"], agent["sign_in_teams"]) for agent in agents] == [(False, []), (True, ["default"])]
    groups = expect(store.api.get("/sign-on-groups"))["results"]
    assert {row["group"]: row["role"] for row in groups} == {"a": "editor", "b": "viewer"}


def test_an_erased_user_stays_erased(store):
    assert store.server.sql("""SELECT id FROM agents_app_call WHERE "user" = 'erased-user'""") == []


def test_a_keyed_action_does_not_run_again(store):
    sent = len(store.shop.requests)
    assert store.api.get(f"/skills/{store.later}").status_code == 404
    for skill, call_id in store.keyed.items():
        again = store.call(skill, f"key of {skill}")
        assert (again["call_id"], again["status"]) == (call_id, "ok")
        assert expect(store.api.get(f"/calls/{call_id}"))["status"] == "ok"
    assert len(store.shop.requests) == sent


def test_unknown_actions_are_neither_lost_nor_reopened(store):
    statuses = [expect(store.api.get(f"/calls/{call}"))["status"] for call in (store.unknown, store.settled)]
    assert statuses == ["unknown", "ok"]


def test_the_present_admin_stays_when_those_of_the_backup_have_left(start_server, tmp_path):
    server = start_server()
    server.cli("backup", tmp_path / "store.zip")
    expect(server.api.post("/users", json={"name": "successor", "role": "admin"}), 201)
    expect(server.api.patch("/users/admin", json={"active": False}))

    server.cli("restore", tmp_path / "store.zip")

    assert server.sql("SELECT username FROM skills_app_user WHERE is_active") == [{"username": "successor"}]
