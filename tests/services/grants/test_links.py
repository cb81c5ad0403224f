"""Who can use a sign-in link, how often, and who can see one."""

import json

import pytest

from agents_app.models import GrantLink, UserGrant
from tests.harness import connecting
from tests.harness.clients import expect
from tests.harness.connecting import local, press, to_provider
from tests.harness.signing_in import McpApp, query_of


@pytest.fixture
def link(agent, me):
    return agent.call(me, user="ann")["error"]["url"]


@pytest.fixture
def signed_in(server, api, agent, browser_of):
    server.sql("DELETE FROM agents_app_newclientcount RETURNING 1")
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in": True}))
    yield McpApp(server, agent.name, browser_of("")).sign_in()
    api.patch(f"/agents/{agent.name}", json={"sign_in": False})


def said(response):
    return json.loads(expect(response)["result"]["content"][0]["text"])


def test_a_link_names_its_user_survives_a_preview_and_works_once(agent, me, crm, link, browser_of, provider):
    page = browser_of().get(local(link)).text
    assert all(word in page for word in ("<bdi>ann</bdi>", agent.name, crm))
    assert agent.call(me, user="ann")["error"]["url"] == link != agent.call(me, user="bob")["error"]["url"]

    browser = browser_of()
    asked = query_of(address := to_provider(browser, link))
    assert asked["code_challenge_method"] == "S256" and "resource" not in asked
    assert [press(browser, link).status_code, browser_of().get(local(link)).status_code] == [404, 404]

    back = local(provider.approve(address, "ann"))
    assert "Your account is connected" in browser.get(back).text
    again = browser.get(back)
    assert (again.status_code, "already used" in again.text, provider.asked) == (404, True, ["authorization_code"])
    assert agent.call(me, user="ann")["status"] == "ok"


def test_an_old_link_is_refused(link, crm, browser_of):
    GrantLink.objects.filter(connection__name=crm).update(expires_at="2020-01-01T00:00Z")
    assert "has expired" in browser_of().get(local(link)).text


@pytest.mark.parametrize(
    ("spoil", "status", "cause"),
    [
        (lambda back, crm: back.replace(f"return/{crm}", "return/another"), 400, "path must be"),
        (lambda back, crm: back.replace("code=", "code=x"), 400, "invalid_grant"),
        (lambda back, crm: back.replace("code=", "error=access_denied&x="), 400, "was not allowed"),
        (lambda back, crm: back.replace("state=", "state=x"), 404, "has expired"),
        (lambda back, crm: back.partition("?")[0], 404, "has expired"),
    ],
)
def test_a_wrong_return_connects_nothing(link, crm, browser_of, provider, spoil, status, cause):
    browser = browser_of()
    page = browser.get(local(spoil(provider.approve(to_provider(browser, link), "ann"), crm)))
    assert (page.status_code, cause in page.text) == (status, True), page.text
    assert not UserGrant.objects.filter(connection__name=crm).exists()


def test_only_the_browser_that_began_can_finish(link, browser_of, provider):
    page = browser_of().get(local(provider.approve(to_provider(browser_of(), link), "victim")))
    assert (page.status_code, "another browser" in page.text, provider.asked) == (403, True, [])


def test_operators_cannot_read_a_link(api, agent, me, make_me, connect, crm, open_console):
    answer = agent.call(me, user="ann")
    secret, call = query_of(answer["error"]["url"])["link"], f"/calls/{answer['call_id']}"
    shown = [api.get(call).text, open_console("admin").get(call).text]
    assert all("SIGN_IN_REQUIRED" in text and secret not in text for text in shown)
    assert expect(agent.get(call))["error"] == answer["error"]

    connect(answer, "ann")
    held = agent.call(make_me(confirmation_policy="always", confirm_by="operator"), user="ann")
    assert api.delete(f"/connections/{crm}/grants", params={"user": "ann"}).status_code == 204
    decided = api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}).text
    assert "SIGN_IN_REQUIRED" in decided and "link=" not in decided
    assert "link=" in expect(agent.get(f"/calls/{held['call_id']}"))["error"]["url"]


def test_disconnecting_a_mistyped_user_says_so_on_the_connections_page(crm, open_console):
    page = open_console("admin").post(f"/connections/{crm}/disconnect", {"user": "nobody"}, follow=True)
    assert (page.status_code, "No such account is connected." in page.text) == (200, True)


def test_a_verified_persons_link_and_grant_are_theirs_alone(signed_in, agent, me, browser_of, provider, connect):
    person, link = signed_in.browser, said(signed_in.call(me))["error"]["url"]
    assert "sign-in" in browser_of().get(local(link)).headers["Location"]
    stranger = browser_of("admin")
    page = stranger.get(local(link))
    assert (page.status_code, "made for someone else" in page.text) == (403, True)
    stranger.get("/")
    assert press(stranger, link).status_code == 403

    connecting.connect(person, link, provider, "real")
    claimed = agent.call(me, user=person.name)
    assert claimed["error"]["code"] == "SIGN_IN_REQUIRED"
    assert expect(agent.get("/grants", params={"user": person.name})) == {"grants": []}
    connect(claimed, "claimed")
    assert said(signed_in.call(me))["account"] == "real"

    address = f"/my-clients/accounts/{UserGrant.objects.get(user__username=person.name).id}/disconnect"
    assert address in person.get("/my-clients").text and address not in stranger.get("/my-clients").text
    assert [press(stranger, address).status_code, press(person, address).status_code] == [404, 302]
    assert said(signed_in.call(me))["error"]["code"] == "SIGN_IN_REQUIRED"
    assert agent.call(me, user=person.name)["result"]["account"] == "claimed"


def test_an_older_mcp_client_gets_the_link_as_an_elicitation_error(signed_in, me):
    hello = {"protocolVersion": "2025-11-25", "clientInfo": {"name": "old", "version": "1"}}
    shaken = signed_in.send("initialize", hello | {"capabilities": {"elicitation": {"url": {}}}})
    error = expect(signed_in.call(me, headers={"Mcp-Session-Id": shaken.headers["Mcp-Session-Id"]}))["error"]
    [page] = error["data"]["elicitations"]
    assert (error["code"], page["mode"], page["url"]) == (-32042, "url", said(signed_in.call(me))["error"]["url"])


def test_a_current_mcp_client_whose_user_declines_gets_the_link_as_text(signed_in, me, downstream):
    def call(**more):
        meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {"elicitation": {"url": {}}}}
        meta = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
        headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": me}
        return signed_in.send("tools/call", {"name": me, "_meta": meta} | more, headers=headers)

    [(key, asked)] = expect(call())["result"]["inputRequests"].items()
    declined = said(call(inputResponses={key: {"action": "decline"}}))
    assert (declined["error"]["url"], downstream.requests) == (asked["params"]["url"], [])


@pytest.mark.parametrize("stream", [False, True])
def test_chat_adds_a_link_that_the_model_left_out(api, agent, me, link, model, stream, ranker):
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))
    model.script(model.calls((me, {})), "Please sign in.")
    chat = {"messages": [{"role": "user", "content": "Who am I?"}], "user": "ann", "stream": stream}
    assert f"Sign in here, and then ask again: {link}" in agent.post("/chat/completions", json=chat).text
