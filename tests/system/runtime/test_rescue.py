"""A candidate's failed query is answered by the live version, and both versions are asked the same question."""

import asyncio
from itertools import count

import pytest
from aiohttp import web

from tests.harness.clients import expect


@pytest.fixture
def rolled_out(api, make_skill, downstream, end_rollout_afterwards):
    """A skill whose version 1 calls /live, and whose version 2, which everyone gets, calls /candidate."""

    def make(method="GET", both=None, **candidate):
        downstream.on("/live", {"from": "live"})
        name = make_skill(executor=downstream.executor("/live", method), confirmation_policy="never", **both or {})
        candidate = {"executor": downstream.executor("/candidate", method)} | candidate
        expect(api.post(f"/skills/{name}/versions", json=candidate), 201)
        expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 100, "guard": False}))
        end_rollout_afterwards(name)
        return name

    return make


@pytest.fixture
def attempts(server):
    query = "SELECT version, status, channel FROM agents_app_call WHERE skill = %s ORDER BY id"
    return lambda name: [tuple(row.values()) for row in server.sql(query, [name])]


@pytest.fixture
def pair(server, wait_until):
    query = "SELECT kind, live_ok, candidate_ok FROM agents_app_pair WHERE skill = %s"
    return lambda name: tuple(wait_until(lambda: server.sql(query, [name]))[0].values())


@pytest.mark.parametrize("status", [404, 500])
def test_the_live_version_answers_and_each_attempt_is_logged(agent, rolled_out, downstream, attempts, pair, status):
    name, key = rolled_out(), {"Idempotency-Key": "k"}
    downstream.on("/candidate", {}, status=status)

    answer = agent.call(name, id="call_1", conversation="c", headers=key)

    assert (answer["status"], answer["version"], answer["id"]) == ("ok", 1, "call_1")
    assert answer["result"] == {"from": "live"}
    assert pair(name) == ("run", True, False)
    first, rescue, *retests = attempts(name)
    assert (first, rescue) == ((2, "failed", "rest"), (1, "ok", "rest"))
    assert sorted(retests) == [(1, "ok", "replay"), (2, "failed", "replay")]
    assert agent.call(name, id="call_1", conversation="c", headers=key) == answer
    assert expect(agent.get(f"/calls/{answer['call_id']}")) == answer
    assert [agent.call(name, conversation="c")["status"] for _ in range(5)] == ["ok"] * 5


def test_a_candidate_that_hangs_is_rescued(agent, rolled_out, downstream):
    name = rolled_out(both={"timeout_s": 3})
    downstream.on("/candidate", {}, delay=30)
    assert agent.call(name)["result"] == {"from": "live"}


def test_a_slow_candidate_that_succeeds_still_gives_the_answer(agent, rolled_out, downstream):
    async def after_the_live_version(_):
        while not downstream.sent_to("/live"):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return {"from": "candidate"}

    name = rolled_out(both={"timeout_s": 3})
    downstream.on("/candidate", after_the_live_version)
    assert agent.call(name)["result"] == {"from": "candidate"}


def test_when_both_fail_the_agent_gets_the_candidates_error(agent, rolled_out, downstream, attempts):
    name, sent = rolled_out(), count()
    downstream.on("/live", {}, status=500)
    downstream.on("/candidate", lambda _: web.json_response({}, status=200 if next(sent) else 404))
    answer = agent.call(name)
    assert (answer["status"], answer["version"], "404" in answer["error"]["message"]) == ("failed", 2, True)
    assert attempts(name) == [(2, "failed", "rest"), (1, "failed", "rest")]


@pytest.mark.parametrize("candidate", [{}, {"kind": "query"}])
def test_nothing_is_run_again_if_either_version_acts(agent, rolled_out, downstream, attempts, candidate):
    name = rolled_out("POST", **candidate)
    downstream.on("/candidate", {}, status=400)
    assert agent.call(name)["status"] == "failed"
    assert (attempts(name), len(downstream.requests)) == ([(2, "failed", "rest")], 1)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_refusal_is_paired_but_never_rescued(agent, rolled_out, downstream, pair, server, method):
    name = rolled_out(method, bind={"tenant": "context.tenant.id"})
    answer = agent.call(name, context={"tenant": {"name": "acme"}, "region": ""})
    assert (answer["status"], answer["error"]["code"]) == ("rejected", "MISSING_CONTEXT")
    assert (pair(name), downstream.requests) == (("precheck", True, False), [])
    assert server.sql("SELECT context_keys FROM agents_app_call WHERE skill = %s", [name]) == [
        {"context_keys": '["tenant.name"]'}
    ]


def test_a_workflows_step_is_rescued(agent, rolled_out, make_skill, downstream):
    step = rolled_out()
    downstream.on("/candidate", {}, status=404)
    answer = agent.call(make_skill(executor={"type": "workflow", "steps": [{"skill": step}]}))
    assert (answer["status"], answer["result"]) == ("ok", {"from": "live"})


@pytest.mark.parametrize(("stated", "ends"), [('{"kind": "query"}', "ok"), ("{}", "failed")])
def test_python_is_rescued_only_if_it_says_that_it_reads(server, api, agent, unique, tmp_path, stated, ends):
    name = unique("code")
    folder = tmp_path / name
    folder.mkdir()
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Looks something up.\n---\n")
    (folder / "schema.json").write_text(stated)
    for body in ("return 1", "raise KeyError"):
        (folder / "executor.py").write_text(f"def run(params):\n    {body}\n")
        server.cli("import", folder)
    expect(api.patch(f"/skills/{name}", json={"allowlist": [agent.name]}))
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 100, "guard": False}))
    assert agent.call(name)["status"] == ends
