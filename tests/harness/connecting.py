"""A user's side of connecting an account, without a browser, and a scripted provider for it."""

import asyncio
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from tests.harness.downstream import Downstream
from tests.harness.signing_in import query_of


def local(address):
    """The path and query, for a client that already knows the server."""
    return urlsplit(address)._replace(scheme="", netloc="").geturl()


def press(browser, address, **form):
    headers = {"X-CSRFToken": browser.cookies["csrftoken"], "X-Submission": secrets.token_hex(8)}
    return browser.post(local(address), data=form, headers=headers)


def to_provider(browser, link):
    """Open a link and continue. Returns the provider's address."""
    page = browser.get(local(link))
    assert page.status_code == 200, page.text
    sent = press(browser, link)
    assert sent.status_code == 302, sent.text
    return sent.headers["Location"]


def connect(browser, link, provider, account):
    page = browser.get(local(provider.approve(to_provider(browser, link), account)))
    assert page.status_code in (200, 302), page.text


class ScriptedProvider(Downstream):
    """A code or a refresh token works once. An access token is `ACCOUNT.RANDOM`."""

    def __init__(self):
        super().__init__()
        self.lifetime_s, self.delay_s, self.is_away = 3600, 0, False
        self.unspent, self.valid, self.asked = {}, set(), []
        self.on("/token", self._token)

    @property
    def oauth(self):
        urls = {"token_url": f"{self.url}/token", "authorization_url": f"{self.url}/authorize"}
        return urls | {"client_id": "skills", "client_secret": "the client's secret"}

    def approve(self, authorization_url, account):
        asked, code = query_of(authorization_url), secrets.token_hex(8)
        self.unspent[code] = account
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    async def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        self.asked.append(form["grant_type"])
        await asyncio.sleep(self.delay_s)
        if self.is_away:
            return web.Response(status=503)
        if not (account := self.unspent.pop(form.get("code") or form["refresh_token"], None)):
            return web.json_response({"error": "invalid_grant"}, status=400)
        access, refresh = (f"{account}.{secrets.token_hex(12)}" for _ in range(2))
        self.unspent[refresh] = account
        self.valid.add(access)
        return {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime_s}
