"""Acting as the user from end to end: official MCP clients, a real browser, a real provider and a real MCP server."""

import asyncio
import json
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor

import httpx2
import pytest
from aiohttp import web
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult
from playwright.sync_api import expect as see

from tests.harness.browser import PASSWORD, account, session_cookies
from tests.harness.clients import expect
from tests.harness.connecting import local, to_provider
from tests.harness.oidc_provider import OidcProvider
from tests.harness.outside import node_script
from tests.harness.protected_mcp import ProtectedMcp
from tests.harness.signing_in import McpApp, plain_client

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def provider():
    with OidcProvider() as service:
        for name in ("ann", "operator"):
            service.set_account(name)
        yield service


@pytest.fixture(scope="module")
def upstream(provider):
    with ProtectedMcp(provider) as service:
        yield service


@pytest.fixture
def wiki(api, upstream):
    return api.make_connection(upstream.url, "mcp", auth="per_user")


@pytest.fixture
def whoami(make_skill, wiki):
    return make_skill(executor={"type": "mcp", "connection": wiki, "tool": "whoami"}, kind="query")


def allow(page, provider, name="ann"):
    page.get_by_role("button", name="Continue to sign in").click()
    provider.sign_in(page, name)


def connect(page, provider, link):
    page.goto(link)
    allow(page, provider)
    see(page.get_by_role("heading")).to_have_text("Your account is connected")


def test_a_person_connects_through_the_python_client_and_disconnects(
    server, api, agent, whoami, provider, upstream, sign_in
):
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in": True}))
    name, page, to_open = account(server, ""), sign_in(None), Future()
    with plain_client(server, cookies=session_cookies(server, name)) as browser:
        app = McpApp(server, agent.name, browser).sign_in()

    async def open_page(context, question):
        to_open.set_result(question.url)
        return ElicitResult(action="accept")

    async def use():
        headers = {"Authorization": f"Bearer {app.tokens['access_token']}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(app.address, http_client=http), elicitation_callback=open_page) as client,
        ):
            return (await client.call_tool(whoami, {})).structured_content

    with ThreadPoolExecutor(1) as threads:
        using = threads.submit(asyncio.run, asyncio.wait_for(use(), 60))
        link, stranger = to_open.result(30), sign_in("admin")
        assert stranger.goto(link).status == 403
        see(stranger.get_by_text("This link was made for someone else")).to_be_visible()
        page.goto(link)
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        allow(page, provider)
        assert using.result() == {"account": "ann"}

    upstream.expired.add(upstream.tokens[-1])
    assert expect(app.call(whoami))["result"]["structuredContent"] == {"account": "ann"}
    assert provider.grants()[-1] == "refresh_token"

    page.get_by_role("link", name="My clients").click()
    page.locator("#accounts").get_by_role("button", name="Disconnect").click()
    see(page.locator(".toast")).to_have_text("The account is disconnected.")
    assert "SIGN_IN_REQUIRED" in app.call(whoami).text
    assert not provider.introspect(upstream.tokens[-1])["active"]
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in": False}))


def test_a_claimed_user_connects_through_the_typescript_client(server, agent, whoami, provider, sign_in):
    command = [*node_script("mcp-client", "connect_account.js"), f"{server.url}/mcp", agent.key, "u1", whoami]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        connect(sign_in(None), provider, client.stdout.readline().strip())
        printed, _ = client.communicate("done\n", timeout=60)
    assert json.loads(printed) == {"account": "ann"}


def test_a_changed_redirect_and_a_reused_code_are_refused(server, agent, wiki, whoami, provider, sign_in):
    def link():
        return agent.call(whoami, user="u1")["error"]["url"]

    page = sign_in(None)
    with plain_client(server) as browser:
        address = to_provider(browser, link())
        assert page.goto(address.replace(wiki, "another")).status == 400
        assert "redirect_uri" in page.content()
        moved = browser.get(local(provider.approve(address, "ann").replace(wiki, "another")))
        assert (moved.status_code, "path must be" in moved.text) == (400, True)

    connect(page, provider, link())
    exchanged = provider.grants()
    page.reload()
    see(page.get_by_text("This link has expired, or was already used.")).to_be_visible()
    assert (provider.grants(), agent.call(whoami, user="u1")["result"]) == (exchanged, {"account": "ann"})


def test_an_operators_account_lists_tools_and_serves_no_call(api, agent, wiki, whoami, provider, page):
    assert expect(api.post(f"/connections/{wiki}/test")) == {"ok": True, "problem": None}
    listing = {"connection": wiki, "dry_run": True}
    assert "Sign in to list its tools" in api.post("/imports", json=listing).text
    page.goto(f"/connections/{wiki}")
    page.get_by_role("button", name="Sign in to list its tools").click()
    allow(page, provider, "operator")
    see(page.locator("#accounts")).to_contain_text("listed with the account of")
    assert "whoami" in api.post("/imports", json=listing).text
    assert agent.call(whoami, user="u1")["error"]["code"] == "SIGN_IN_REQUIRED"


def test_an_http_api_with_a_registered_client(server, api, agent, make_skill, downstream, provider, sign_in, unique):
    wanted = {"aud": f"{downstream.url}/", "but": set()}

    async def me(request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        known = await asyncio.to_thread(provider.introspect, token)
        is_good = known.get("aud") == wanted["aud"] and token not in wanted["but"]
        return {"account": known["sub"]} if is_good else web.Response(status=401)

    def expire():
        wanted["but"].add(downstream.requests[-1].headers["Authorization"].removeprefix("Bearer "))

    def call(_=None):
        body, headers = {"skill": skill, "user": "u1"}, {"Authorization": f"Bearer {agent.key}"}
        return expect(
            httpx2.post(f"{server.url}/runtime/v1/calls", json=body, headers=headers, trust_env=False, timeout=60)
        )

    downstream.on("/me", me)
    crm = unique("crm")
    client = provider.register(f"{server.url}/connect/return/{crm}")
    oauth = {name: client[name] for name in ("client_id", "client_secret")}
    oauth |= {"scope": "read", "resource": wanted["aud"]}
    oauth |= {f"{name}_url": provider.metadata[f"{name}_endpoint"] for name in ("token", "authorization")}
    api.make_connection(downstream.url, name=crm, auth="per_user", oauth=oauth)
    skill = make_skill(executor={"type": "http", "connection": crm, "method": "GET", "path": "/me"})
    connect(sign_in(None), provider, call()["error"]["url"])
    assert call()["result"] == {"account": "ann"}

    # Each call is on a new socket, so they reach any worker.
    whose = "connection_id = (SELECT id FROM skills_app_connection WHERE name = %s)"
    spent = server.sql(f"SELECT sealed FROM agents_app_usergrant WHERE {whose}", [crm])[0]["sealed"]
    before = len(provider.grants())
    expire()
    with ThreadPoolExecutor(8) as threads:
        assert {answer["status"] for answer in threads.map(call, range(8))} == {"ok"}
    assert provider.grants()[before:] == ["refresh_token"]

    wanted["aud"] = "https://another.example/"
    assert "audience, resource or scope may be wrong" in call()["error"]["message"]

    # The first refresh token comes back, as from a copy of the database. The provider ends the grant.
    server.sql(f"UPDATE agents_app_usergrant SET sealed = %s WHERE {whose} RETURNING 1", [spent, crm])
    assert call()["error"]["code"] == "SIGN_IN_REQUIRED"
    assert expect(api.get(f"/connections/{crm}/grants"))["accounts"] == 0
