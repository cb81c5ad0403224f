"""An MCP server's own provider: how often a client is registered there, and when it hears that a grant has ended."""

from urllib.parse import parse_qs

import pytest
from aiohttp import web

from tests.harness import connecting
from tests.harness.clients import expect
from tests.harness.signing_in import query_of


@pytest.fixture
def wiki(api, provider):
    def register(request):
        name = f"client-{len(provider.sent_to('/register'))}"
        return web.json_response(request.json | {"client_id": name}, status=201)

    url, described = provider.url, "/.well-known/oauth-protected-resource/mcp"
    endpoints = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
    metadata = {f"{name}_endpoint": f"{url}/{path}" for name, path in endpoints.items()}
    metadata |= {"issuer": url, "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
    provider.on("/mcp", status=401, headers={"WWW-Authenticate": f'Bearer resource_metadata="{url}{described}"'})
    provider.on(described, {"resource": f"{url}/mcp", "authorization_servers": [url]})
    provider.on("/.well-known/oauth-authorization-server", metadata)
    provider.on("/register", register)
    provider.on("/revoke", {})
    return api.make_connection(f"{url}/mcp", "mcp", auth="per_user")


@pytest.fixture
def search(make_skill, wiki):
    return make_skill(executor={"type": "mcp", "connection": wiki, "tool": "search", "read_only": True})


def test_users_share_one_client_until_a_sign_in_does_not_come_back(agent, search, connect, provider, browser_of):
    def client_for(user):
        link = agent.call(search, user=user)["error"]["url"]
        return query_of(connecting.to_provider(browser_of(), link))["client_id"]

    for user in ("ann", "bob"):
        connect(agent.call(search, user=user), user)
    assert len(provider.sent_to("/register")) == 1
    assert [client_for(user) for user in ("cy", "cy", "di")] == ["client-1", "client-2", "client-2"]


def test_a_disconnect_and_an_erasure_revoke_the_grant(api, agent, wiki, search, connect, provider, unique):
    users = [unique("user") for _ in range(3)]
    for user in users:
        connect(agent.call(search, user=user), user)
    expect(agent.post(f"/grants/{wiki}/disconnect", json={"user": users[0]}))
    expect(api.post("/erasures", json={"user": users[1]}))
    revoked = {parse_qs(request.body.decode())["token"][0].partition(".")[0] for request in provider.sent_to("/revoke")}
    assert revoked == set(users[:2])
    provider.on("/revoke", status=503)
    assert expect(api.post("/erasures", json={"user": users[2]}))["grants"] == 1
    assert agent.call(search, user=users[2])["status"] == "needs_input"
