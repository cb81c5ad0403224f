import pytest

from skills_app.core.calls.bucketing import bucket
from tests.harness.clients import Agent, expect

ANY_WORKER = {"Connection": "close"}


@pytest.fixture
def offered(agent):
    """What the agent is offered now. A call waits for its worker to catch up, which a list does not."""

    def versions(**query):
        agent.call("no_such_skill")
        return agent.versions(**query)

    return versions


def test_an_agent_gets_only_its_own_skills_sorted_by_name(api, agent, make_skill, unique, offered):
    names = [make_skill(name=unique(prefix)) for prefix in "zam"]
    hidden = [api.make_skill(allowlist=[]), make_skill(enabled=False), make_skill(publish=False)]
    assert not offered().keys() & hidden
    listed = [tool["function"]["name"] for tool in expect(agent.get("/tools"))["tools"]]
    assert [name for name in listed if name in names] == sorted(names)


def test_bound_arguments_and_executors_are_hidden(agent, make_skill, downstream, offered):
    parameters = {"order": {"type": "string", "required": True}, "customer": {"type": "string", "required": True}}
    name = make_skill(parameters=parameters, bind={"customer": "user"}, executor=downstream.executor("/secret-path"))
    assert name in offered()
    config = agent.get("/config")
    (skill,) = [skill for skill in expect(config)["skills"] if skill["name"] == name]
    assert skill["definition"]["parameters"] == {
        "type": "object",
        "properties": {"order": {"type": "string"}},
        "required": ["order"],
    }
    assert (skill["kind"], skill["timeout_s"], skill["client_run"]) == ("query", 5, False)
    assert "secret-path" not in config.text


def test_every_worker_sends_the_same_bytes_and_tag(agent, make_skill, wait_until, release):
    name = make_skill(description="查询深圳市的库存")

    def settled():
        answers = [agent.get("/tools", headers=ANY_WORKER) for _ in range(12)]
        return len({(each.content, each.headers["etag"]) for each in answers}) == 1 and name in answers[0].text

    wait_until(settled)
    first = agent.get("/tools")
    assert "查询深圳市的库存".encode() in first.content
    for tag in (first.headers["etag"], "W/" + first.headers["etag"]):
        assert agent.get("/tools", headers={"If-None-Match": tag}).status_code == 304
    release(name, description="New words.")
    wait_until(lambda: agent.get("/tools", headers={"If-None-Match": first.headers["etag"]}).status_code == 200)


def test_a_rollout_splits_by_bucket_for_lists_and_calls_alike(api, agent, make_skill, offered):
    name = make_skill()
    expect(api.post(f"/skills/{name}/versions", json={"description": "Second."}), 201)
    users = {bucket(name, f"用户{n}"): f"用户{n}" for n in range(3000)}
    for percent in (10, 30):
        expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": percent, "users": [users[100]]}))
        for number in (1, 10, 11, 30, 31, 100):
            version = 2 if number <= percent or number == 100 else 1
            assert offered(user=users[number])[name] == version
            assert agent.call(name, headers={"X-User-Id": users[number].encode()})["version"] == version
    assert offered(conversation=users[1])[name] == 2
    assert offered(conversation=users[1], user=users[31])[name] == 1
    assert offered()[name] == (2 if bucket(name, agent.name) <= 30 else 1)


def test_a_skill_with_only_a_candidate_is_hidden_from_everyone_else(api, agent, make_skill, offered):
    name = make_skill(publish=False)
    expect(api.put(f"/skills/{name}/rollout", json={"version": 1, "percent": 0, "users": ["tester"]}))
    assert offered(user="tester")[name] == 1
    assert name not in offered(user="other")
    assert agent.call(name, user="other")["error"]["code"] == "SKILL_UNAVAILABLE"


def test_every_call_after_a_change_obeys_it(api, agent, make_skill):
    name = make_skill()
    for enabled in [False, True] * 10:
        expect(api.patch(f"/skills/{name}", json={"enabled": enabled}))
        assert agent.call(name, headers=ANY_WORKER)["status"] == ("ready" if enabled else "rejected")


def test_a_new_key_works_at_once_and_a_revoked_one_stops_at_once(api, server, agent):
    with Agent(server.url, agent.name, expect(api.post(f"/agents/{agent.name}/keys", json={}), 201)["key"]) as rotated:
        assert rotated.get("/tools").status_code == agent.get("/tools").status_code == 200
        old = min(key["id"] for key in expect(api.get(f"/agents/{agent.name}"))["keys"])
        assert api.delete(f"/agents/{agent.name}/keys/{old}").is_success
        assert agent.post("/calls", json={"skill": "x"}, headers=ANY_WORKER).status_code == 401
        assert rotated.call("x")["status"] == "rejected"


def test_a_management_token_is_no_agent_key(server):
    with Agent(server.url, "", server.token) as stranger:
        assert expect(stranger.get("/tools"), 401)["error"]["code"] == "UNAUTHORIZED"


def test_an_unknown_format_is_named(agent):
    assert "openai" in expect(agent.get("/tools?format=xml"), 400)["error"]["fields"]["format"][0]
