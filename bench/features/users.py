"""Calls that act with the user's own rights."""

from functools import partial

from bench.timing import median_ms_over
from tests.harness import connecting
from tests.harness.signing_in import plain_client
from tests.harness.waiting import unique


def acting_as_the_user(store, count):
    """users, who take turns"""
    api, agent, system, users = store.api, store.agent, store.system, [unique("user") for _ in range(count)]
    system.on("/me", lambda request: {"account": request.headers["Authorization"].split()[1].partition(".")[0]})

    def over_rest(skill, user):
        assert agent.call(skill, user=user, credentials={forward: f"{user}.token"})["result"] == {"account": user}

    def over_mcp(skill, user):
        result = store.mcp("tools/call", user, {"agent-skills/credentials": {forward: f"{user}.token"}}, name=skill)
        assert result["structuredContent"] == {"account": user}

    with connecting.ScriptedProvider() as provider, plain_client(store.server) as browser:
        forward = api.make_connection(system.url, auth="forward")
        per_user = api.make_connection(system.url, auth="per_user", oauth=provider.oauth)
        forwarded, granted = (store.skill(system.executor("/me", connection=each)) for each in (forward, per_user))
        for user in users:
            connecting.connect(browser, agent.call(granted, user=user)["error"]["url"], provider, user)
        for kind, skill in (("a forwarded token", forwarded), ("a stored grant", granted)):
            yield f"A call with {kind}, REST", median_ms_over(partial(over_rest, skill), users * 3)
            yield f"A call with {kind}, MCP", median_ms_over(partial(over_mcp, skill), users * 3)
