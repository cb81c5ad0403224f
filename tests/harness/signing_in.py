"""An MCP client's side of signing in, step by step, so that a test can get any one step wrong."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlsplit

import httpx2

from tests.harness.clients import Client, expect

REDIRECT = "http://127.0.0.1:7777/callback"


def plain_client(server, **options):
    return httpx2.Client(
        base_url=server.url, timeout=60, trust_env=False, transport=Client.transports.get(server.url), **options
    )


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


class McpApp:
    """`browser` is a client with a person's session cookie."""

    def __init__(self, server, agent, browser, client_id=None, redirect_uri=REDIRECT):
        self.http, self.browser, self.redirect_uri = plain_client(server), browser, redirect_uri
        self.address = f"{server.url}/mcp/agents/{agent}"
        self.verifier, self.tokens = secrets.token_urlsafe(48), {}
        metadata = {"client_name": "Desk", "redirect_uris": [redirect_uri], "token_endpoint_auth_method": "none"}
        self.client_id = client_id or expect(self.http.post("/oauth/register", json=metadata), 201)["client_id"]

    def ask(self, **changes):
        """Open the consent page. A parameter that is None is left out."""
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": self.redirect_uri,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "state": "s",
            "resource": self.address,
        }
        return self.browser.get(
            "/oauth/authorize", params={k: v for k, v in (query | changes).items() if v is not None}
        )

    def answer(self, page, button="allow"):
        token = self.browser.cookies["csrftoken"]
        # Each real page has a token of its own, which tells a new submission from a repeat.
        headers = {"X-CSRFToken": token, "X-Submission": secrets.token_hex(8)}
        return self.browser.post(page.request.url, data={button: "1"}, headers=headers)

    def code(self, **changes):
        page = self.ask(**changes)
        assert page.status_code == 200, page.text
        return query_of(self.answer(page).headers["Location"])["code"]

    def redeem(self, code, **changes):
        form = {"code": code, "redirect_uri": self.redirect_uri, "code_verifier": self.verifier}
        return self._token({"grant_type": "authorization_code"} | form | changes)

    def refresh(self, token=None, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": token or self.tokens["refresh_token"]}
        return self._token(form | changes)

    def sign_in(self):
        expect(self.redeem(self.code()))
        return self

    def send(self, method, params=None, *, token=None, address=None, headers=None):
        sent = {"Authorization": f"Bearer {token or self.tokens['access_token']}", "MCP-Protocol-Version": "2025-11-25"}
        sent |= {"Accept": "application/json, text/event-stream", **(headers or {})}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        return self.http.post(address or self.address, json=message, headers=sent)

    def call(self, skill, arguments=None, meta=None, **options):
        return self.send("tools/call", {"name": skill, "arguments": arguments or {}, "_meta": meta or {}}, **options)

    def _token(self, form):
        response = self.http.post("/oauth/token", data={"client_id": self.client_id, "resource": self.address} | form)
        if response.status_code == 200:
            self.tokens = response.json()
        return response
