"""Calls that act with the user's own rights, and people who sign in from an MCP client."""

from functools import partial

from bench.timing import median_ms_over
from tests.harness import connecting
from tests.harness.browser import account, session_cookies
from tests.harness.clients import expect
from tests.harness.signing_in import McpApp, plain_client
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
        provider.lifetime_s = 0.001
        expired = [unique("user") for _ in range(count)]
        for user in expired:
            connecting.connect(browser, agent.call(granted, user=user)["error"]["url"], provider, user)
        provider.lifetime_s = 3600
        yield "A call that refreshes its grant, REST", median_ms_over(partial(over_rest, granted), expired[::2])
        yield "A call that refreshes its grant, MCP", median_ms_over(partial(over_mcp, granted), expired[1::2])
        assert provider.asked.count("refresh_token") == count


def signing_in(store, count):
    """MCP clients of one person"""
    server, agent = store.server, store.new_agent()
    skill = store.skill(store.system.executor())
    expect(store.api.patch(f"/agents/{agent.name}", json={"sign_in": True}))

    def call(app):
        assert expect(app.call(skill))["result"]["structuredContent"] == {"ok": True}

    with plain_client(server, cookies=session_cookies(server, account(server, ""))) as browser:
        client = McpApp(server, agent.name, browser).client_id
        apps = [McpApp(server, agent.name, browser, client) for _ in range(count)]
        yield "Signing in: the consent page, its answer and the token", median_ms_over(McpApp.sign_in, apps)
        yield "Refreshing the token", median_ms_over(lambda app: expect(app.refresh()), apps)
        yield "The first call with that token, MCP", median_ms_over(call, apps)
