"""Calls on a `per_user` connection: whose token goes out, when it is refreshed, and what ends it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest

from agents_app.agents.grants import tokens
from agents_app.models import Call, UserGrant
from agents_app.releases.outcomes import rollout_calls
from console.server.backups import backup
from skills_app.models import Connection
from tests.harness.clients import expect


def code(answer):
    return answer["status"], answer["error"] and answer["error"]["code"]


MUST_SIGN_IN, NO_TOKEN = ("needs_input", "SIGN_IN_REQUIRED"), ("rejected", "CREDENTIALS_REQUIRED")


@pytest.fixture
def ann(agent, me, connect, unique):
    connect(agent.call(me, user=(name := unique("ann"))), "ann")
    return name


def test_each_agents_user_has_their_own_token(agent, make_agent, make_me, connect, downstream):
    other = make_agent()
    me = make_me(allowlist=[agent.name, other.name])
    first = agent.call(me, user="ann")
    assert (code(agent.call(me)), code(first)) == (NO_TOKEN, MUST_SIGN_IN)
    assert not downstream.requests
    connect(first, "ann")
    connect(agent.call(me, user="bob"), "bob")
    assert [agent.call(me, user=user)["result"]["account"] for user in ("ann", "bob")] == ["ann", "bob"]
    assert code(other.call(me, user="ann")) == MUST_SIGN_IN


def test_no_table_or_answer_holds_a_token(server, agent, me, ann, provider):
    answer = agent.call(me, user=ann)
    tables = ("agents_app_call", "agents_app_usergrant", "agents_app_grantlink", "skills_app_auditrecord")
    stored = str([answer, *(server.sql(f"SELECT t::text FROM {table} t") for table in tables)])
    assert "you sent" in answer["result"]["echo"]
    assert not [token for token in (*provider.valid, *provider.unspent) if token in stored]


def test_a_workflow_asks_before_any_step_acts(agent, me, make_skill, downstream, connect):
    pay = make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="never")
    inner = make_skill(executor={"type": "workflow", "steps": [{"skill": me}]})
    flow = make_skill(
        executor={"type": "workflow", "steps": [{"skill": pay}, {"skill": inner}]}, confirmation_policy="never"
    )
    answer = agent.call(flow, user="ann")
    assert (code(answer), downstream.requests) == (MUST_SIGN_IN, [])
    connect(answer, "ann")
    assert agent.call(flow, user="ann")["result"]["account"] == "ann"


def test_a_held_call_asks_for_the_sign_in_first(agent, make_me, connect):
    skill = make_me(confirmation_policy="always")
    connect(agent.call(skill, user="ann"), "ann")
    held = agent.call(skill, user="ann")
    done = expect(agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True, "user": "ann"}))
    assert done["result"]["account"] == "ann"


def test_a_refused_call_leaves_its_key_free_and_a_used_key_keeps_its_answer(agent, me, crm, connect, downstream):
    def send():
        return agent.call(me, user="ann", headers={"Idempotency-Key": "one"})

    connect(send(), "ann")
    ran = send()
    assert expect(agent.get("/grants", params={"user": "ann"}))["grants"][0]["connection"] == crm
    assert expect(agent.post(f"/grants/{crm}/disconnect", json={"user": "ann"})) == {"grants": []}
    assert (ran["status"], send(), len(downstream.requests)) == ("ok", ran, 1)
    assert code(agent.call(me, user="ann")) == MUST_SIGN_IN


def test_asking_for_a_sign_in_trips_no_guard(api, agent, me, new_version):
    expect(api.put(f"/skills/{me}/rollout", json={"version": new_version(me, description="Newer."), "percent": 50}))
    assert {code(agent.call(me, user="ann", conversation="c")) for _ in range(5)} == {MUST_SIGN_IN}
    calls = Call.objects.filter(skill=me).exclude(arm="")
    assert (calls.count(), rollout_calls(calls).count()) == (5, 0)


def test_the_playground_and_the_test_button_borrow_nothing(api, agent, me, crm, ann, downstream, provider):
    tried = expect(api.post("/playground/calls", json={"agent": agent.name, "skill": me, "user": ann}))
    assert (code(tried), downstream.requests) == (NO_TOKEN, [])
    assert expect(api.post(f"/connections/{crm}/test"))["ok"]
    assert not any(token in str(downstream.requests[0].headers) for token in provider.valid)


def test_a_replay_borrows_nothing(api, agent, me, ann, downstream):
    ran = agent.call(me, user=ann)
    again = expect(api.post(f"/calls/{ran['call_id']}/replay", json={}))
    assert (ran["status"], again["status"], len(downstream.requests)) == ("ok", "rejected", 1)


def test_a_failing_candidate_is_not_run_again_with_the_grant(api, agent, me, crm, ann, new_version, downstream):
    downstream.on("/broken", {}, status=500)
    broken = new_version(me, executor={"type": "http", "connection": crm, "method": "GET", "path": "/broken"})
    expect(api.put(f"/skills/{me}/rollout", json={"version": broken, "percent": 0, "users": [ann]}))
    assert agent.call(me, user=ann)["status"] == "failed"
    assert [request.path for request in downstream.requests] == ["/broken"]


def test_racing_calls_refresh_once(agent, me, ann, provider):
    provider.valid.clear()
    provider.delay_s = 0.2
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(lambda _: agent.call(me, user=ann)["status"], range(6))) == {"ok"}
    assert provider.asked == ["authorization_code", "refresh_token"]


def test_racing_workers_refresh_once(crm, ann, provider):
    """Each has an event loop and a database session of its own, as a worker does."""
    grant, connection = UserGrant.objects.get(end_user=ann), Connection.objects.get(name=crm).unsealed()
    spent, provider.delay_s = tokens.unseal(grant.id, grant.sealed), 0.2
    with ThreadPoolExecutor(3) as threads:
        [renewed] = set(threads.map(lambda _: asyncio.run(tokens.refresh(connection, spent)), range(3)))
    assert renewed != spent and provider.asked == ["authorization_code", "refresh_token"]


def test_a_grant_outlives_an_outage_but_not_a_refusal(agent, me, connect, provider, unique):
    provider.lifetime_s, ann = 0.001, unique("ann")
    connect(agent.call(me, user=ann), "ann")
    provider.is_away = True
    assert "provider" in agent.call(me, user=ann)["error"]["message"]
    provider.is_away = False
    assert agent.call(me, user=ann)["status"] == "ok"
    provider.unspent.clear()
    assert code(agent.call(me, user=ann)) == MUST_SIGN_IN
    assert not UserGrant.objects.filter(end_user=ann).exists()


def test_only_another_url_or_provider_ends_grants(api, agent, me, crm, ann, downstream):
    expect(api.patch(f"/connections/{crm}", json={"max_concurrent": 5, "oauth": {"client_secret": "rotated"}}))
    assert agent.call(me, user=ann)["status"] == "ok"
    for url in (f"{downstream.url}/elsewhere", downstream.url):
        expect(api.patch(f"/connections/{crm}", json={"url": url}))
    assert code(agent.call(me, user=ann)) == MUST_SIGN_IN


def test_an_erasure_takes_the_grant_and_its_name(server, api, agent, me, ann):
    assert expect(api.post("/erasures", json={"user": ann}))["grants"] == 1
    assert ann not in str(server.sql("SELECT t::text FROM skills_app_auditrecord t"))
    assert code(agent.call(me, user=ann)) == MUST_SIGN_IN


def test_a_backup_holds_no_grant(ann, tmp_path):
    backup.write(path := tmp_path / "backup.zip")
    with ZipFile(path) as archive:
        tables = backup.read_manifest(archive).columns
    assert "agents_app_agent" in tables and not [
        table for table in tables if "usergrant" in table or "grantlink" in table
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"auth": "per_user"}, "authorization URL"),
        ({"auth": "forward", "kind": "openai"}, "Only an HTTP API"),
        ({"auth": "forward", "kind": "mcp", "shared_session": True}, "cannot share a session"),
    ],
)
def test_settings_that_cannot_work_are_refused(api, fields, cause):
    assert cause in str(expect(api.post("/connections", json={"name": "x", "url": "http://127.0.0.1:9"} | fields), 400))
