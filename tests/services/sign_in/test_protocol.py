"""The OAuth server: discovery, registration, consent and tokens, and each way of getting them wrong."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connection, transaction
from django.test import override_settings
from django.utils import timezone
from oauth2_provider.models import Application, RefreshToken

from agents_app.agents.sign_in import clients, lifecycle
from agents_app.models import Agent, NewClientCount
from console.server.configuration import oauth_settings
from skills_app.models import Store
from tests.harness.clients import expect
from tests.harness.signing_in import REDIRECT, McpApp, plain_client, query_of
from tests.harness.waiting import wait_until


def refusal(response):
    return expect(response, 400)["error"]


def way_back(page):
    """The query of the link with which a refusal's page offers to return to the client."""
    return query_of(page.text.split('id="way-back" href="')[1].split('"')[0].replace("&amp;", "&"))


def test_nothing_shows_until_an_agent_is_open(server, api, make_agent, browser_of):
    for stored in Agent.objects.all():
        if stored.settings.sign_in:
            expect(api.patch(f"/agents/{stored.name}", json={"sign_in": False}))
    closed, admin = make_agent().name, browser_of("admin")
    paths = [".well-known/oauth-authorization-server", f".well-known/oauth-protected-resource/mcp/agents/{closed}"]
    for path in [*paths, "oauth/authorize", "oauth/token", "oauth/register", "my-clients", f"mcp/agents/{closed}"]:
        assert admin.get(f"/{path}").status_code == 404, path
    assert "My clients" not in admin.get("/skills").text


def test_a_client_finds_the_way_from_the_401(server, app, make_agent):
    refused = app.http.post(app.address, json={})
    assert refused.status_code == 401
    metadata_url = refused.headers["WWW-Authenticate"].removeprefix('Bearer resource_metadata="').removesuffix('"')
    resource = expect(app.http.get(metadata_url))
    assert (resource["resource"], resource["authorization_servers"]) == (app.address, [server.url])
    assert expect(app.http.get(f"{metadata_url}/"))["resource"] == f"{app.address}/"
    assert app.http.get(f"/.well-known/oauth-protected-resource/mcp/agents/{make_agent().name}").status_code == 404

    found = expect(app.http.get("/.well-known/oauth-authorization-server"))
    assert (found["issuer"], found["registration_endpoint"]) == (server.url, f"{server.url}/oauth/register")
    assert (found["code_challenge_methods_supported"], found["response_types_supported"]) == (["S256"], ["code"])
    assert found["client_id_metadata_document_supported"] and found["authorization_response_iss_parameter_supported"]
    assert "none" in found["token_endpoint_auth_methods_supported"]


def test_the_consent_page_names_the_client_its_address_and_the_skills(server, app, agent, person, whoami):
    assert plain_client(server).get(app.ask().request.url).headers["Location"].startswith("/sign-in?next=/oauth/")
    page = app.ask(scope="offline_access openid", nonce="n" * 300)
    assert all(word in page.text for word in ("Desk", REDIRECT, agent.name, person.name, whoami))
    allowed, denied = (query_of(app.answer(page, button).headers["Location"]) for button in ("allow", "deny"))
    assert (allowed["iss"], allowed["state"]) == (server.url, "s")
    assert denied == {"error": "access_denied", "iss": server.url, "state": "s"}
    assert person.post(page.request.url, data={"allow": "1"}).status_code == 403  # Another site has no CSRF token.
    tokens = expect(app.redeem(allowed["code"]))
    assert (tokens["expires_in"], tokens["scope"]) == (3600, "skills")
    assert expect(app.refresh(scope="skills offline_access"))["scope"] == "skills"
    assert app.ask(approval_prompt="auto", prompt="none").status_code == 200  # Consent is asked every time.


def test_tokens_are_hashed_and_issuing_them_is_no_change_to_the_store(server, app):
    revision = Store.objects.get().revision
    first = app.sign_in().tokens
    second = expect(app.refresh())
    assert Store.objects.get().revision == revision
    secrets = {tokens[kind] for tokens in (first, second) for kind in ("access_token", "refresh_token")}
    rows = [server.sql(f"SELECT * FROM oauth2_provider_{table}") for table in ("accesstoken", "refreshtoken")]
    assert len(secrets) == 4 and not [secret for secret in secrets if secret in str(rows)]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"resource": None}, "invalid_target"),
        ({"resource": "https://other.example/mcp/agents/helpdesk"}, "invalid_target"),
        ({"resource": "http://localhost/mcp"}, "invalid_target"),
        ({"resource": ["http://localhost/mcp/agents/a", "http://localhost/mcp/agents/b"]}, "invalid_target"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "x" * 200}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": "token"}, "unauthorized_client"),
        ({"response_type": "none"}, "unauthorized_client"),
    ],
)
def test_a_faulty_request_gets_no_code(server, app, changes, error):
    app.ask()
    page = app.ask(**changes)
    assert (page.status_code, app.answer(page).status_code) == (400, 400)
    assert (way_back(page)["error"], way_back(page)["iss"]) == (error, server.url)


def test_a_token_is_good_for_one_address(server, api, app, agent, make_agent):
    other = make_agent()
    elsewhere = f"{server.url}/mcp/agents/{other.name}"
    assert app.ask(resource=elsewhere).status_code == 403
    expect(api.patch(f"/agents/{other.name}", json={"sign_in": True}))
    assert refusal(app.redeem(app.code(), resource=elsewhere)) == "invalid_target"
    app.sign_in()
    assert refusal(app.refresh(resource=elsewhere)) == "invalid_target"
    assert refusal(app.refresh(resource="http://[")) == "invalid_request"

    refused = app.send("tools/list", address=elsewhere)
    assert "another agent's address" in expect(refused, 401)["error"]["message"]
    assert 'error="invalid_token"' in refused.headers["WWW-Authenticate"]
    for address in ("/mcp", "/runtime/v1/calls", "/api/v1/lint"):
        assert app.send("tools/list", address=address).status_code == 401
    for token in (agent.key, app.tokens["refresh_token"]):
        assert app.send("tools/list", token=token).status_code == 401
    expect(app.send("tools/list"))


def test_a_code_works_once_and_only_as_it_was_given(server, app, agent, person):
    code = app.code()
    assert refusal(app.redeem(code, code_verifier="w" * 64)) == "invalid_grant"
    assert (
        "redirect" in expect(app.redeem(code, redirect_uri="http://127.0.0.1:7778/callback"), 400)["error_description"]
    )
    assert refusal(app.redeem(code, client_id=McpApp(server, agent.name, person).client_id)) == "invalid_grant"
    with ThreadPoolExecutor(3) as threads:
        assert sorted(answer.status_code for answer in threads.map(app.redeem, [code] * 3)) == [200, 400, 400]
    assert "already used" in expect(app.redeem(code), 400)["error_description"]


def test_a_refresh_token_that_is_used_twice_ends_the_sign_in(api, app, person, whoami):
    spent = app.sign_in().tokens["refresh_token"]
    expect(app.refresh())
    expect(app.call(whoami))
    assert "already used" in expect(app.refresh(spent), 400)["error_description"]
    assert app.call(whoami).status_code == 401
    assert refusal(app.refresh()) == "invalid_grant"
    records = expect(api.get("/audit", params={"q": person.name}))["results"]
    assert [record["action"] for record in records] == ["client.disconnect", "client.connect"]


def test_of_two_refreshes_at_once_one_wins_and_the_sign_in_goes_on(server, app, person, whoami):
    def waiting_for_the_token():
        connection.cursor().execute("SELECT pg_stat_clear_snapshot()")
        waiting = "wait_event_type = 'Lock' AND datname = current_database() AND query ILIKE %s"
        return len(server.sql(f"SELECT 1 FROM pg_stat_activity WHERE {waiting}", ["%refreshtoken%"]))

    token = app.sign_in().tokens["refresh_token"]
    with ThreadPoolExecutor(2) as threads, transaction.atomic():
        RefreshToken.objects.select_for_update(of=["self"]).get(user__username=person.name)
        refreshes = [threads.submit(app.refresh, token) for _ in range(2)]
        wait_until(lambda: waiting_for_the_token() == 2, timeout=20)
    assert {each.result().json().get("error") for each in refreshes} == {None, "temporarily_unavailable"}
    expect(app.call(whoami))
    expect(app.refresh())


@pytest.mark.parametrize(
    ("registered", "asked", "allowed"),
    [
        ("http://127.0.0.1/cb", "http://127.0.0.1:50123/cb", True),
        ("http://localhost:3000/cb", "http://localhost:50123/cb", True),
        ("http://[::1]/cb", "http://[::1]:50123/cb", True),
        ("cursor://anysphere.cursor-mcp/oauth/callback", "cursor://anysphere.cursor-mcp/oauth/callback", True),
        ("https://chat.example/cb", "https://chat.example/cb", True),
        ("https://chat.example/cb", "https://chat.example:8443/cb", False),
        ("https://chat.example/cb", "https://chat.example.other.example/cb", False),
        ("https://chat.example/cb", "https://chat.example/cb?to=elsewhere", False),
        ("https://chat.example/cb", "https://chat.example:port/cb", False),
        ("http://127.0.0.1/cb", "http://127.0.0.1/other", False),
    ],
)
def test_a_redirect_must_be_the_registered_one(server, agent, person, registered, asked, allowed):
    app = McpApp(server, agent.name, person, redirect_uri=registered)
    page = app.ask(redirect_uri=asked)
    if allowed:
        assert app.answer(page).headers["Location"].startswith(f"{asked}?code=")
    else:
        assert page.status_code == 400 and "has not registered" in page.text and "way-back" not in page.text


@pytest.mark.parametrize(
    "metadata",
    [
        {"redirect_uris": ["http://intranet.example/cb"]},
        {"redirect_uris": [f"{REDIRECT} http://intranet.example/cb"]},
        {"redirect_uris": ["javascript://x/%0aalert(1)"]},
        {"redirect_uris": []},
        {"grant_types": ["client_credentials"]},
        {"client_name": None},
        {"client_name": "x" * 256},
        {"token_endpoint_auth_method": []},
    ],
    ids=str,
)
def test_an_unsafe_or_malformed_registration_is_refused(app, metadata):
    answer = expect(app.http.post("/oauth/register", json={"redirect_uris": [REDIRECT]} | metadata), 400)
    assert answer["error"].startswith("invalid_") and next(iter(metadata)).split("_")[-1] in answer["error_description"]


def test_a_client_with_a_secret_must_send_it_and_gets_no_other_grant(server, app, agent, person):
    registered = expect(app.http.post("/oauth/register", json={"redirect_uris": [REDIRECT]}), 201)
    app.client_id, secret = registered["client_id"], {"client_secret": registered["client_secret"]}
    code = app.code()
    assert expect(app.redeem(code), 401)["error"] == "invalid_client"
    expect(app.redeem(code, **secret))
    for grant_type in ("password", "client_credentials", "urn:ietf:params:oauth:grant-type:device_code"):
        assert refusal(app.redeem("", grant_type=grant_type, **secret)) == "unsupported_grant_type"
    own = {"Authorization": f"Bearer {registered['registration_access_token']}"}
    assert expect(app.http.get(registered["registration_client_uri"], headers=own))["redirect_uris"] == [REDIRECT]
    assert app.http.put(registered["registration_client_uri"], headers=own, json={}).status_code == 405
    assert app.send("tools/list", token=registered["registration_access_token"]).status_code == 401


def test_a_clients_name_stays_text(app, person):
    metadata = {"client_name": "<img src=x>", "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none"}
    app.client_id = expect(app.http.post("/oauth/register", json=metadata), 201)["client_id"]
    for page in (app.sign_in().ask(), person.get("/my-clients")):
        assert "&lt;img src=x&gt;" in page.text and "<img src=x>" not in page.text


def test_behind_a_proxy_every_address_is_the_public_one(app, agent, monkeypatch):
    public = "https://skills.example"
    monkeypatch.setattr(settings, "PROXY_URL", public)
    with override_settings(OAUTH2_PROVIDER=oauth_settings.provider(public)):
        assert f'"{public}/.well-known/' in app.http.post(app.address).headers["WWW-Authenticate"]
        resource = expect(app.http.get(f"/.well-known/oauth-protected-resource/mcp/agents/{agent.name}"))
        assert (resource["resource"], resource["authorization_servers"]) == (
            f"{public}/mcp/agents/{agent.name}",
            [public],
        )
        assert (
            expect(app.http.get("/.well-known/oauth-authorization-server"))["token_endpoint"] == f"{public}/oauth/token"
        )
        assert way_back(app.ask()).items() >= {"error": "invalid_target", "iss": public}.items()
        assert query_of(app.answer(app.ask(resource=resource["resource"])).headers["Location"])["iss"] == public


def test_registration_is_limited_for_each_address(app):
    minute, address = NewClientCount.objects.values_list("minute", "address").get()
    for later in (0, 1):  # The minute may end during the test.
        used_up = {"count": clients.NEW_CLIENTS_A_MINUTE}
        NewClientCount.objects.update_or_create(used_up, address=address, minute=minute + timedelta(minutes=later))
    refused = app.http.post("/oauth/register", json={"redirect_uris": [REDIRECT]})
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "60")
    assert clients.count_new_client("another address")


def test_only_clients_that_nobody_used_are_forgotten(server, app, agent, person):
    unused, ids = McpApp(server, agent.name, person), Application.objects.values_list("client_id", flat=True)
    app.sign_in()
    Application.objects.update(updated=timezone.now() - timedelta(days=8))
    lifecycle.forget_old()
    assert app.client_id in ids and unused.client_id not in ids
    assert "does not know the client" in unused.ask().text
    expect(app.refresh())
