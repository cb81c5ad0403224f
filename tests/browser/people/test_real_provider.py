"""Single sign-on against a real OpenID provider."""

import base64
import hashlib
from urllib.parse import urlencode

import httpx2
import pytest
from playwright.sync_api import expect as see

from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.oidc_provider import OidcProvider
from tests.harness.server import Server
from tests.harness.signing_in import McpApp, plain_client, query_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def provider():
    with OidcProvider() as running:
        yield running


@pytest.fixture(scope="module")
def server(provider):
    # A native client may be sent back to any port, and the server's is not known yet.
    client = provider.register("http://127.0.0.1/sign-in/oidc/callback", application_type="native")
    credentials = {"OIDC_CLIENT_ID": client["client_id"], "OIDC_CLIENT_SECRET": client["client_secret"]}
    with Server(OIDC_ISSUER=provider.url, OIDC_EXTRA_SCOPES="groups", **credentials) as running:
        yield running


@pytest.fixture
def sign_on(provider, sign_in):
    def in_new_browser(sub, destination="/skills", **claims):
        provider.set_account(sub, preferred_username=sub, **claims)
        page = sign_in(None)
        page.goto(destination)
        page.get_by_role("button", name="single sign-on").click()
        provider.sign_in(page, sub)
        return page

    return in_new_browser


def test_groups_give_roles_and_take_them_away(server, sign_on, sign_in):
    api, admin = server.api, sign_in("admin")
    expect(api.post("/teams", json={"name": "sales"}), 201)
    admin.goto("/people")
    admin.get_by_role("link", name="Sign-on groups").click()
    admin.get_by_label("Group at the provider").fill("/销售")
    admin.get_by_label("Team").select_option("sales")
    admin.get_by_label("Role").select_option("editor")
    admin.get_by_role("button", name="Give the role").click()
    see(admin.locator("tbody tr")).to_contain_text("/销售")

    def members():
        return [member["role"] for member in expect(api.get("/teams/sales/members"))["results"]]

    see(sign_on("mei", groups=["/销售", "other"]).get_by_role("heading", level=1)).to_have_text("Skills")
    assert members() == ["editor"]
    see(sign_on("mei").get_by_role("heading")).to_have_text("No access yet")
    assert members() == []
    assert server.sql("SELECT extra_data FROM socialaccount_socialaccount") == [{"extra_data": {}}]


def test_a_person_with_no_role_signs_on_to_connect_a_client(server, sign_on, cleanup):
    agent, listener = cleanup.enter_context(server.api.make_agent()), cleanup.enter_context(Downstream())
    listener.on("*", {})
    expect(server.api.patch(f"/agents/{agent.name}", json={"sign_in": True}))
    app = McpApp(server, agent.name, plain_client(server), redirect_uri=f"{listener.url}/callback")
    page = sign_on("guest", str(app.ask().request.url))
    see(page.get_by_text("for up to 7 days")).to_be_visible()
    page.get_by_role("button", name="Allow").click()
    page.wait_for_url(f"{listener.url}/callback?*")
    expect(app.redeem(query_of(page.url)["code"]))
    expect(app.send("tools/list"))
    assert page.goto("/skills").status == 403


def test_the_provider_can_stand_for_another_systems_authorization_server(provider):
    redirect, resource, verifier = "https://skills.example/callback", "https://erp.example/mcp", "v" * 43
    registered = provider.register(redirect)
    client = {name: registered[name] for name in ("client_id", "client_secret")}
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    query = {"client_id": client["client_id"], "response_type": "code", "redirect_uri": redirect, "scope": "read"}
    query |= {"resource": resource, "code_challenge": challenge, "code_challenge_method": "S256"}
    provider.set_account("owner")
    code = query_of(provider.approve(f"{provider.metadata['authorization_endpoint']}?{urlencode(query)}", "owner"))[
        "code"
    ]

    def tokens(**form):
        return expect(httpx2.post(provider.metadata["token_endpoint"], data=client | form, trust_env=False))

    first = tokens(grant_type="authorization_code", code=code, redirect_uri=redirect, code_verifier=verifier)
    second = tokens(grant_type="refresh_token", refresh_token=first["refresh_token"])
    assert second["refresh_token"] != first["refresh_token"]
    assert provider.introspect(second["access_token"]).items() >= {"sub": "owner", "aud": resource}.items()
    assert provider.grants()[-2:] == ["authorization_code", "refresh_token"]
