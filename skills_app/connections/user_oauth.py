"""The authorization code flow with a connection's provider. The MCP SDK speaks the protocol, for HTTP APIs too.

Importing this module loads that SDK, so callers import it when they first need it. It stores nothing: a pending
authorization and a user's tokens go in and out as JSON text.
"""

import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth as sdk
from pydantic import BaseModel
from yarl import URL

from skills_app.connections.credentials import Credentials, proxy_for
from skills_app.core.connections.unsealed import OAuth, UnsealedConnection
from skills_app.core.text import Text
from skills_app.executors import failures

TOKEN_TIMEOUT_S = 10
# A grant can be refreshed only while its OAuth client is valid, so a client with less time left than this is not
# reused.
_CLIENT_NEEDED_S = 7 * 24 * 3600
_steps = sdk.OAuthSteps()


class Begun(NamedTuple):
    url: str
    state: str
    pending: str
    registration: str
    """The client that was used, for the next `begin`. Empty if the connection has its own."""


class _Registration(BaseModel):
    client: sdk.RegisteredClient
    scopes: Sequence[str]

    def serves(self, issuer: str, scopes: Sequence[str]) -> bool:
        ends = self.client.client_secret_expires_at
        has_time = not ends or ends > time.time() + _CLIENT_NEEDED_S
        return has_time and self.client.issuer == issuer and set(scopes) <= set(self.scopes)


class Issued(NamedTuple):
    access_token: str
    renew_at: float | None
    """A little before it expires, as a Unix time. None if the provider did not say."""
    tokens: str
    """Everything that is needed to refresh or revoke it."""


async def check(connection: UnsealedConnection) -> None:
    """Raises `Failure` unless the server names a provider with which a client can register itself."""
    with _as_failures(connection):
        server = (await _steps.discover(_context(connection))).authorization_server
        if not server.registration_endpoint:
            raise sdk.PreRegistrationRequiredError


async def begin(connection: UnsealedConnection, redirect_uri: str, registration: str = "") -> Begun:
    """Raises `Failure`. Without `oauth`, an MCP server's provider is discovered, and a client is registered.

    `registration` is from an earlier `Begun`. Its client is used again if it still fits.
    """
    oauth = connection.oauth
    with _as_failures(connection):
        # Without `oauth`, the server can name another provider at any time. So each provider gets a redirect URI of its
        # own, as RFC 9700 advises.
        context = _context(connection, redirect_uri if oauth else f"{redirect_uri}/{{issuer_hash}}")
        discovery = await _steps.discover(context)
        scopes = await _steps.select_scopes(context, discovery)
        known = _Registration.model_validate_json(registration) if registration else None
        if known and known.serves(discovery.authorization_server.issuer, scopes):
            context = replace(context, reusable_client=known.client)
        client = await _steps.get_client(context, discovery, scopes)
        pending = await _steps.start_authorization(context, discovery, client, scopes)
    used = "" if oauth else _Registration(client=client, scopes=scopes).model_dump_json()
    return Begun(pending.url, pending.state, pending.model_dump_json(), used)


async def finish(connection: UnsealedConnection, pending: str, callback: str) -> Issued:
    """Raises `Failure`. `callback` is the address at which the browser came back."""
    # `iss` cannot be checked, as the issuer's name is not known. The connection's own redirect URI identifies the
    # provider instead.
    if connection.oauth:
        callback = str(URL(callback).without_query_params("iss"))
    with _as_failures(connection):
        begun = sdk.PendingAuthorization.model_validate_json(pending)
        return _issued(await _steps.finish_authorization(_context(connection), begun, callback))


async def refresh(connection: UnsealedConnection, tokens: str) -> Issued | None:
    """None if the grant has ended. Raises `Failure` if the provider is away, or refuses the connection's own client."""
    with _as_failures(connection):
        try:
            return _issued(await _steps.refresh(_context(connection), sdk.Tokens.model_validate_json(tokens)))
        except sdk.AuthorizationRequiredError:
            return None


async def revoke(connection: UnsealedConnection, tokens: str) -> None:
    """Revoke the tokens, or raise `Failure`. The address for this is known only if the provider was discovered."""
    with _as_failures(connection):
        await _steps.revoke(_context(connection), sdk.Tokens.model_validate_json(tokens))


def _issued(tokens: sdk.Tokens) -> Issued:
    ends = tokens.expires_at
    early = min(60, (ends - tokens.issued_at) / 2) if ends and tokens.refresh_token else 0
    return Issued(tokens.access_token, ends and ends - early, tokens.model_dump_json(exclude={"extra"}))


def _context(connection: UnsealedConnection, redirect_uri: str | None = None) -> sdk.StepContext:
    oauth, tls = connection.oauth, Credentials(connection).tls
    # An MCP server always wants `resource`. Some providers of plain APIs refuse it, so there it is sent only if set.
    resource = oauth.resource if oauth else ""
    unsent: dict[str, str | None] = {"resource": None} if connection.kind == "http" and not resource else {}
    settings = sdk.ServerSettings(
        client=_client(oauth) if oauth else None,
        resource=resource or None,
        scopes=oauth.scope.split() if oauth else None,
        redirect_uri=redirect_uri,
        allow_fixed_redirect_uri=oauth is not None,
        authorization_params=unsent | ({"audience": oauth.audience} if oauth and oauth.audience else {}),
        token_params=unsent,
        token_timeout=TOKEN_TIMEOUT_S,
        # This applies only to addresses that an operator chose. A discovered one must still be https.
        allow_insecure_http=True,
    )
    return sdk.StepContext(
        server_url=connection.url,
        settings=settings,
        client_name="agent-skills",
        http_client_factory=lambda: httpx2.AsyncClient(transport=_Transport(tls), trust_env=False),
    )


def _client(oauth: OAuth) -> sdk.RegisteredClient:
    issuer = urlsplit(oauth.token_url)._replace(path="").geturl()
    metadata = sdk.AuthorizationServerMetadata(
        issuer=issuer,
        token_endpoint=oauth.token_url,
        authorization_endpoint=oauth.authorization_url,
        code_challenge_methods_supported=("S256",),
    )
    return sdk.RegisteredClient(
        issuer=issuer, client_id=oauth.client_id, client_secret=oauth.client_secret, metadata=metadata
    )


class _Transport(httpx2.AsyncBaseTransport):
    """Trusts the connection's CA. A server and its provider may differ in whether they need the proxy."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._opened: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._opened.append(httpx2.AsyncHTTPTransport(verify=self._tls, proxy=proxy_for(str(request.url))))
        return await self._opened[-1].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._opened:
            await transport.aclose()


@contextmanager
def _as_failures(connection: UnsealedConnection) -> Iterator[None]:
    name = connection.name
    try:
        yield
    except sdk.OAuthUnavailableError as error:
        message = Text("The sign-in provider of {connection} is unavailable.", connection=name)
        raise failures.downstream(message, failures.TRY_LATER, str(error)) from None
    except sdk.PreRegistrationRequiredError:
        message = Text(
            "The provider of {connection} lets no client register itself. Register one, and enter it under OAuth2.",
            connection=name,
        )
        raise failures.downstream(message) from None
    except (sdk.OAuthError, ValueError) as error:
        cause = failures.quoted(str(error), connection)
        message = Text("Signing in to {connection} failed: {cause}", connection=name, cause=cause)
        if isinstance(error, sdk.OAuthError) and error.reason == "access_denied":
            message = Text("Access to {connection} was not allowed.", connection=name)
        raise failures.downstream(message) from None
