"""Every way of listing skills counts as an offer, on a real server."""

import pytest

from tests.harness.clients import expect


@pytest.fixture
def picks(api):
    def read(name):
        counted = expect(api.get(f"/skills/{name}/statistics"))["picks"]
        return [(each["offered"], each["called"]) for each in counted]

    return read


def test_each_way_counts_the_skills_that_it_lists(server, api, agent, make_skill, model, downstream, picks, wait_until):
    downstream.on("/weather", {})
    weather = make_skill(description="Look up the weather in a city.", executor=downstream.executor("/weather", "GET"))
    door = make_skill(description="Open doors.", executor={"type": "client"})
    expect(api.patch(f"/agents/{agent.name}", json={"find_skills": True, "connection": model.connection, "model": "m"}))
    assert agent.call(weather, user="never offered")["status"] == "ok"

    tag = agent.get("/tools", params={"user": "rest"}).headers["etag"]
    assert agent.get("/tools", params={"user": "cached"}, headers={"If-None-Match": tag}).status_code == 304
    expect(agent.get("/config", params={"conversation": "config"}))
    model.script("Hello.")
    chat = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "user": "chat"}
    expect(agent.post("/chat/completions", json=chat))

    # These three leave the door out.
    expect(agent.post("/tools/select", json={"message": "weather in a city", "user": "select", "limit": 1}))
    agent.call("find_skills", {"query": "weather", "limit": 1}, user="search")
    mcp = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25", "X-User-Id": "mcp"}
    expect(agent.post(f"{server.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=mcp))

    for user in ("rest", "rest", "search"):
        agent.versions(user="rest")
        agent.call(weather, user=user)
    wait_until(lambda: (picks(weather), picks(door)) == ([(7, 2)], [(4, 0)]))
