"""What a request to one connection needs: its headers, its OAuth2 token, its CA and its proxy."""

import asyncio
import functools
import ssl
import time
import urllib.request
from collections import deque
from typing import Any
from urllib.parse import quote_plus, urlsplit

import aiohttp

from skills_app.core.calls.user_tokens import Bearer
from skills_app.core.connections.unsealed import OAuth, UnsealedConnection
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, Delivery, Failure
from skills_app.offload.large_answers import Room

_TOKEN_TIMEOUT = aiohttp.ClientTimeout(total=10)
_ASSUMED_LIFETIME_S = 300


@functools.lru_cache(maxsize=64)
def _tls_context(ca_certificate: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if ca_certificate:
        context.load_verify_locations(cadata=ca_certificate)
    return context


def proxy_for(url: str) -> str | None:
    """HTTPS_PROXY, unless NO_PROXY exempts the host. Plain HTTP uses no proxy, which would see its secrets."""
    parts = urlsplit(url)
    if parts.scheme != "https" or parts.hostname in ("localhost", "127.0.0.1", "::1"):
        return None
    return None if urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies().get("https")


class Credentials:
    def __init__(self, connection: UnsealedConnection, bearer: Bearer | None = None) -> None:
        """With a `bearer`, these are one user's credentials, and must never be used for anyone else's request."""
        self.connection = connection
        # Recent tokens, kept for masking. A running call may have sent an older one, and its answer may repeat it.
        self.tokens: deque[str] = deque(maxlen=8)
        self._headers = dict(connection.headers)
        self._renew_at = 0.0
        self._renewing = asyncio.Lock()
        if bearer:
            self.use(bearer.token)

    def use(self, token: str) -> None:
        """Send this token from now on, in place of any stored `Authorization` header."""
        if token not in self.tokens:
            self.tokens.append(token)
        others = {name: value for name, value in self._headers.items() if name.lower() != "authorization"}
        self._headers = others | {"Authorization": f"Bearer {token}"}

    @property
    def tls(self) -> ssl.SSLContext:
        try:
            return _tls_context(self.connection.ca_certificate)
        except (ssl.SSLError, TypeError) as error:
            message = Text("The CA certificate of {connection} is not valid PEM.", connection=self.connection.name)
            raise failures.executor(message, str(error)) from None

    async def headers(self, delivery: Delivery | None = None) -> dict[str, str]:
        oauth = self.connection.oauth
        if oauth and not oauth.authorization_url and time.monotonic() >= self._renew_at:
            if delivery:
                delivery.waited = True
            async with self._renewing:
                if time.monotonic() >= self._renew_at:
                    await self._renew(oauth)
        return self._headers

    def refused(self, headers: dict[str, str]) -> None:
        """The downstream answered 401 to these headers, so the next call fetches a new token."""
        if headers is self._headers:
            self._renew_at = 0.0

    async def _renew(self, oauth: OAuth) -> None:
        asked_at = time.monotonic()
        status, body = await self._ask(oauth, in_header=True)
        if status in (400, 401):
            # RFC 6749 allows two places for the secret, and servers disagree about which they accept.
            status, body = await self._ask(oauth, in_header=False)
        token = body.get("access_token")
        if status != 200 or not isinstance(token, str) or not token or not token.isprintable():
            message = Text(
                "The token server of {connection} gave no token: HTTP {status} {cause}",
                connection=self.connection.name,
                status=status,
                cause=failures.quoted(str(body.get("error", "")), self.connection),
            )
            raise failures.downstream(message)
        seconds = str(body.get("expires_in")).partition(".")[0]
        lifetime = int(seconds[:9]) if seconds.isdecimal() else _ASSUMED_LIFETIME_S
        self._renew_at = asked_at + lifetime - min(60, lifetime / 2)
        self.use(token)

    async def _ask(self, oauth: OAuth, in_header: bool) -> tuple[int, dict[str, Any]]:
        wanted = {"scope": oauth.scope, "audience": oauth.audience, "resource": oauth.resource}
        form = {"grant_type": "client_credentials"} | {name: value for name, value in wanted.items() if value}
        headers = {"Accept": "application/json"}
        if in_header:
            login = quote_plus(oauth.client_id), quote_plus(oauth.client_secret)
            headers["Authorization"] = aiohttp.encode_basic_auth(*login)
        else:
            form |= {"client_id": oauth.client_id, "client_secret": oauth.client_secret}
        try:
            async with (
                aiohttp.ClientSession(timeout=_TOKEN_TIMEOUT, proxy=proxy_for(oauth.token_url)) as session,
                session.post(
                    oauth.token_url, data=form, headers=headers, ssl=self.tls, allow_redirects=False
                ) as response,
            ):
                content = await read_bounded(response, self.connection)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise failures.unreachable(self.connection, f"{oauth.token_url}: {error!r}") from None
        except Failure as failure:
            # Only the token was asked for, so the call itself certainly did not run.
            raise Failure(failure.error) from None
        try:
            body = jsontext.loads(content)
        except ValueError:
            body = None
        return response.status, body if isinstance(body, dict) else {}


async def read_bounded(
    response: aiohttp.ClientResponse, connection: UnsealedConnection, room: Room | None = None
) -> bytes:
    if (response.content_length or 0) > failures.MAX_ANSWER_BYTES and response.method != "HEAD":
        raise failures.too_large(connection)
    chunks, size = [], 0
    while chunk := await response.content.readany():
        size += len(chunk)
        if size > failures.MAX_ANSWER_BYTES:
            raise failures.too_large(connection)
        chunks.append(chunk)
        if size > LARGE_BYTES:
            await asyncio.sleep(0)  # Each read unpacks more of a compressed answer, without waiting for the network.
            if room:
                await room.wait_for(size)
    return b"".join(chunks)
