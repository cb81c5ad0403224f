"""A person with no role connects an official MCP client to an agent, in a real browser."""

import asyncio
import json
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from urllib.parse import quote

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult
from playwright.sync_api import expect as see

from tests.harness.browser import PASSWORD, account
from tests.harness.clients import expect
from tests.harness.outside import node_script


@pytest.fixture
def agent(make_agent, unique):
    """Its name has to be percent-encoded in an address."""
    return make_agent(unique("客服"))


@pytest.fixture
def address(server, api, agent):
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in": True}))
    yield f"{server.url}/mcp/agents/{quote(agent.name)}"
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in": False}))


@pytest.fixture
def whoami(make_skill, downstream):
    downstream.on("*", lambda request: dict(request.query))
    parameters = {"who": {"type": "string"}}
    return lambda **more: make_skill(
        executor=downstream.executor(), parameters=parameters, bind={"who": "user"}, **more
    )


def consent(page, url, name, client):
    page.goto(url)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    see(page.get_by_role("heading")).to_contain_text(f"Let {client} use")
    page.get_by_role("button", name="Allow").click()


def test_the_python_client_signs_in_confirms_and_is_disconnected(server, address, whoami, sign_in):
    name, page, skill = account(server, ""), sign_in(None), whoami(confirmation_policy="always")
    to_open, tokens = Future(), []

    async def open_url(url):
        to_open.set_result(url)

    async def accept(context, question):
        return ElicitResult(action="accept", content={"approve": True})

    async def note_token(request):
        tokens.append(request.headers.get("Authorization"))

    async def use():
        auth = BrowserAuth("Python", open_url=open_url)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=60, event_hooks={"request": [note_token]}) as http,
            Client(streamable_http_client(address, http_client=http), elicitation_callback=accept) as client,
        ):
            return (await client.call_tool(skill, {})).structured_content

    with ThreadPoolExecutor(1) as threads:
        using = threads.submit(asyncio.run, asyncio.wait_for(use(), 60))
        using.add_done_callback(lambda done: to_open.done() or to_open.set_exception(done.exception()))
        consent(page, to_open.result(), name, "Python")
        assert using.result() == {"who": name}

    def statuses():
        """Each on a new connection, so that they reach any worker."""
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "nothing"}}
        headers = {"Authorization": tokens[-1], "Accept": "application/json, text/event-stream"}
        return {httpx2.post(address, json=call, headers=headers, trust_env=False).status_code for _ in range(8)}

    assert statuses() == {200}
    page.goto("/")
    page.locator("#connected li", has_text="Python").get_by_role("button", name="Disconnect").click()
    see(page.locator(".toast")).to_have_text("The client is disconnected.")
    assert statuses() == {401}


@pytest.mark.slow
def test_the_typescript_client_signs_in_and_refreshes(server, address, whoami, downstream, sign_in):
    name, page, skill, redirect = account(server, ""), sign_in(None), whoami(), f"{downstream.url}/callback"
    command = [*node_script("mcp-client", "sign_in.js"), address, redirect, skill]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        consent(page, client.stdout.readline().strip(), name, "TypeScript")
        page.wait_for_url(f"{redirect}?*")
        printed, _ = client.communicate(f"{page.url}\n", timeout=60)
    assert json.loads(printed) == {"before": {"who": name}, "after": {"who": name}, "rotated": True}
