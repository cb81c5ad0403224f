"""Signing in through an OpenID Connect provider, which is scripted here."""

import base64
import hashlib
import time
from urllib.parse import parse_qsl, urlencode

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect as see

from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server

KEY = jwt.Key.load(rsa.generate_private_key(public_exponent=65537, key_size=2048), "RS256")


class Provider(Downstream):
    """Vouches for whoever is in `claims`, and insists on the client's secret and on PKCE."""

    def reset(self):
        self.claims, self.audience, self.refusal = {}, "console", None
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")}
        self.on("/.well-known/openid-configuration", {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints})
        self.on("/authorization", self._authorize)
        self.on("/token", self._token)
        self.on("/userinfo", lambda request: self.claims)

    def _authorize(self, request):
        self.challenge = request.query["code_challenge"]
        answer = {"state": request.query["state"], "code": "a-code"} | (self.refusal or {})
        return web.Response(status=302, headers={"Location": f"{request.query['redirect_uri']}?{urlencode(answer)}"})

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        if (form["client_secret"], digest.decode().rstrip("=")) != ("the secret", self.challenge):
            return web.json_response({"error": "invalid_grant"}, status=400)
        claims = {"iss": self.url, "aud": self.audience, "iat": int(time.time()), "exp": int(time.time()) + 600}
        return {"access_token": "a-token", "id_token": jwt.encode(claims | self.claims, KEY, "RS256")}


@pytest.fixture(scope="module")
def connected():
    credentials = {"OIDC_CLIENT_ID": "console", "OIDC_CLIENT_SECRET": "the secret"}
    with (
        Provider() as provider,
        Server("--workers", 1, subcommand="web", OIDC_ISSUER=provider.url, **credentials) as server,
    ):
        yield server, provider


@pytest.fixture
def server(connected):
    return connected[0]


@pytest.fixture
def provider(connected):
    connected[1].reset()
    return connected[1]


def sign_on(page, destination="/skills"):
    page.goto(destination)
    page.get_by_role("button", name="single sign-on").click()


def test_signing_on_grants_nothing_until_an_admin_gives_a_role(server, provider, sign_in):
    provider.claims = {"sub": "1", "preferred_username": "新 同事", "email": "new@example.com", "role": "admin"}
    page = sign_in(None)
    sign_on(page)
    see(page.get_by_text("You are known here as 新-同事.")).to_be_visible()
    page.goto("/skills")
    assert "/sign-in" in page.url

    admin = sign_in("admin")
    admin.goto("/people")
    see(admin.locator("tbody tr").first).to_contain_text("new@example.com")
    admin.get_by_label("Role of 新-同事").select_option("viewer")
    admin.get_by_role("button", name="Save").click()
    see(admin.locator(".toast")).to_contain_text("Saved")

    provider.claims |= {"preferred_username": "renamed", "email": "other@example.com"}
    sign_on(page, "/audit?q=同事")
    see(page.get_by_role("link", name="Added a person")).to_have_count(1)
    assert page.goto("/people").status == 403
    session = next(cookie for cookie in page.context.cookies() if cookie["name"].startswith("session_"))
    assert 0 < session["expires"] - time.time() <= 12 * 3600

    expect(server.api.patch("/users/新-同事", json={"active": False}))
    sign_on(page)
    see(page.get_by_text("An admin has deactivated 新-同事.")).to_be_visible()


def test_an_admins_name_and_email_do_not_lead_to_their_account(server, provider, sign_in):
    expect(server.api.patch("/users/admin", json={"email": "admin@example.com"}))
    provider.claims = {"sub": "2", "preferred_username": "Admin", "email": "admin@example.com", "email_verified": True}
    page = sign_in(None)
    sign_on(page)
    see(page.get_by_text("You are known here as Admin-2.")).to_be_visible()
    assert expect(server.api.get("/users/Admin-2"))["role"] == ""


@pytest.mark.parametrize(
    "fault",
    [
        lambda provider: setattr(provider, "refusal", {"error": "access_denied"}),
        lambda provider: setattr(provider, "refusal", {"state": "not ours"}),
        lambda provider: setattr(provider, "audience", "another client"),
        lambda provider: provider.on("/token", {}, status=500),
        lambda provider: provider.on("/.well-known/openid-configuration", b"<html>"),
        lambda provider: provider.on("/.well-known/openid-configuration", {}),
    ],
    ids=["cancelled", "wrong state", "wrong audience", "provider fails", "not a provider", "no endpoints"],
)
def test_a_failed_sign_on_is_explained_and_makes_no_user(server, provider, sign_in, fault):
    provider.claims = {"sub": "3", "preferred_username": "unproven"}
    fault(provider)
    page = sign_in(None)
    sign_on(page)
    see(page.get_by_role("heading")).to_have_text("Single sign-on did not finish")
    assert server.api.get("/users/unproven").status_code == 404
