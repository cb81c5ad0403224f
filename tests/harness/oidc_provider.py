"""A real OpenID provider (`oidc-provider` from npm), for single sign-on or as another system's authorization server.

It insists on PKCE, rotates refresh tokens, and has dynamic registration, resource indicators (with the scopes `read`
and `write`), revocation and introspection. The scope `groups` gives the claim `groups`.
"""

import json
import subprocess
from functools import cached_property

import httpx2

from tests.harness.clients import expect
from tests.harness.outside import node_script


class OidcProvider:
    def __init__(self, access_token_seconds=3600):
        self._options = json.dumps({"accessTokenSeconds": access_token_seconds})

    def __enter__(self):
        command = [*node_script("oidc-provider", "provider.js"), self._options]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.url = next((line.split()[1] for line in self._process.stdout if line.startswith("issuer ")), None)
        assert self.url, "The OpenID provider did not start."
        self._http = httpx2.Client(base_url=self.url, trust_env=False, timeout=30)
        return self

    def __exit__(self, *_):
        self._http.close()
        self._process.communicate(timeout=30)

    @cached_property
    def metadata(self):
        return expect(self._http.get("/.well-known/openid-configuration"))

    def register(self, redirect_uri, **metadata):
        """Register a client, and return the answer, which has `client_id` and `client_secret`."""
        usual = {
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "client_secret_post",
            "redirect_uris": [redirect_uri],
        }
        return expect(self._http.post(self.metadata["registration_endpoint"], json=usual | metadata), 201)

    def set_account(self, sub, **claims):
        """Add an account, or replace its claims."""
        expect(self._http.put("/test", json={"sub": sub, "claims": claims}))

    def sign_in(self, page, sub):
        """Fill in the provider's page, at which a browser has arrived. It then remembers the browser."""
        page.get_by_label("Account").fill(sub)
        page.get_by_role("button", name="Continue").click()

    def approve(self, authorization_url, sub):
        """Sign in and consent without a browser. Returns the address to which the provider then redirects."""
        with httpx2.Client(trust_env=False, timeout=30) as browser:
            response = browser.get(authorization_url)
            while (request := response.next_request) and str(request.url).startswith(f"{self.url}/"):
                is_form = request.url.path.startswith("/interaction/")
                response = browser.post(request.url, data={"account": sub}) if is_form else browser.send(request)
        assert response.is_redirect, response.text
        return response.headers["Location"]

    def introspect(self, token):
        """What another system would learn of a token: `active`, and if so `sub`, `aud` and `scope`."""
        credentials = {name: self._resource_server[name] for name in ("client_id", "client_secret")}
        return expect(self._http.post(self.metadata["introspection_endpoint"], data={"token": token, **credentials}))

    def grants(self):
        """The grant type of each token request that has succeeded, in order."""
        return expect(self._http.get("/test"))["grantTypes"]

    @cached_property
    def _resource_server(self):
        return self.register("https://unused.example/")
