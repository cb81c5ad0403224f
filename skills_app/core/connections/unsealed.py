"""The one definition of a connection's fields. What is stored, the form and the API's shapes all come from it.

An `UnsealedConnection` holds its secrets unencrypted, so it exists only in memory.
"""

import base64
import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from skills_app.core.calls.conditions import success_problem
from skills_app.core.connections import commands
from skills_app.core.definition.checks import HEADER_NAME
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.label import Label
from skills_app.core.values.names import check_name
from skills_app.core.values.typed_input import Strict

# Headers and query parameters with these names are not secrets.
# Masking `application/json` or a version number everywhere would garble results.
_PLAIN_HEADER = re.compile(r"accept.*|content-.*|user-agent|cache-control|.*version", re.IGNORECASE)
_MIN_SECRET_CHARS = 6
_HTTP_FIELDS = ("headers", "query", "oauth", "ca_certificate")

CODE_FIELDS = ("command", "args", "cwd", "env")
"""These fields decide what runs on the server, so they count as code. Even a variable can, as PATH does."""


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def _check_url(url: str) -> str:
    url = url.strip()
    if not is_http_url(url) or " " in url:
        raise ValueError(Text("Give an http or https URL, such as https://erp.example.com/api."))
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(
            Text("Leave credentials and the query out of the URL. They go in headers or query parameters.")
        )
    return url


Url = Annotated[str, Field(max_length=2000), AfterValidator(_check_url)]


class OAuth(Strict):
    """An OAuth2 client.

    It gets a token for itself (client credentials), or one for each user if `auth` is `per_user`.
    """

    token_url: Annotated[Url, Label(Text("Token URL"), Text("Leave it empty for no OAuth2."))]
    client_id: Annotated[str, Label(Text("Client ID"))] = Field(min_length=1)
    client_secret: str = Field(min_length=1, repr=False)
    scope: Annotated[str, Label(Text("Scope"))] = ""
    audience: Annotated[str, Label(Text("Audience"), Text("Only if the provider asks for it, as Auth0 does."))] = ""
    resource: Annotated[str, Label(Text("Resource"), Text("The API that the token is for, as in RFC 8707."))] = ""
    authorization_url: Annotated[
        str,
        AfterValidator(lambda url: url and _check_url(url)),
        Label(Text("Authorization URL"), Text("The provider's page at which each user signs in.")),
    ] = Field("", max_length=2000)


class UnsealedConnection(Strict):
    name: Annotated[
        str,
        AfterValidator(check_name),
        Label(Text("Name"), Text("Skills refer to it by this name. It cannot be changed later."), "erp"),
    ]
    kind: Annotated[Literal["http", "mcp", "openai"], Label(Text("Kind"))] = "http"
    command: str = Field("", max_length=2000, description="Starts a stdio MCP server, in place of a `url`.")
    args: list[str] = Field([], max_length=200, repr=False)
    cwd: str = Field("", max_length=2000)
    env: dict[str, str] = Field({}, max_length=200, repr=False)
    url: Annotated[
        str, Label("URL", Text("No skill can reach anything outside it."), "https://erp.example.com/api")
    ] = Field("", max_length=2000, validate_default=True)
    headers: dict[str, str] = Field({}, max_length=50, repr=False)
    query: dict[str, str] = Field({}, max_length=50, repr=False)
    oauth: OAuth | None = None
    auth: Annotated[Literal["shared", "per_user", "forward"], Label(Text("Calls act as"))] = Field(
        "shared",
        validate_default=True,
        description="`per_user` sends each user's own OAuth grant, and `forward` the call's `credentials`.",
    )
    ca_certificate: Annotated[
        str, Label(Text("Certificates in PEM form"), example="-----BEGIN CERTIFICATE-----", code=True, lines=4)
    ] = Field("", max_length=100_000, repr=False)
    max_concurrent: Annotated[
        int | None, Label(Text("Most calls at once"), Text("Keeps a slow system from holding up the others."))
    ] = Field(None, ge=1, le=1000)
    rate_limit: Annotated[
        int | None, Label(Text("Most calls a minute"), Text("Further calls wait, within their timeout."))
    ] = Field(None, ge=1, le=1_000_000)
    success: Annotated[
        str,
        Label(
            Text("Success rule"), Text("CEL over status and body. Empty accepts any 2xx."), "body.code == 0", code=True
        ),
    ] = ""
    result_path: Annotated[str, Label(Text("Result path"), example="data", code=True)] = Field("", max_length=200)
    error_path: Annotated[str, Label(Text("Error path"), example="msg", code=True)] = Field("", max_length=200)
    shared_session: Annotated[
        bool,
        Label(
            Text("All callers share one MCP session"),
            Text("Only for a server that keeps nothing between calls. Otherwise each agent and user gets their own."),
        ),
    ] = False

    @field_validator("url")
    @classmethod
    def _check_address(cls, url: str, info: ValidationInfo) -> str:
        if not info.data.get("command"):
            return _check_url(url)
        if url:
            raise ValueError(Text("A connection has a URL or a command, and not both."))
        return url

    @field_validator(*CODE_FIELDS)
    @classmethod
    def _check_code(cls, value: Any, info: ValidationInfo) -> Any:
        if value and info.data.get("kind") != "mcp":
            raise ValueError(Text("Only an MCP server can be started by a command."))
        if value and info.field_name != "command" and not info.data.get("command"):
            raise ValueError(Text("This needs a command."))
        names = list(value) if isinstance(value, dict) else []
        texts = [value] if isinstance(value, str) else [*names, *value.values()] if names else value
        if any("\0" in text for text in texts) or not all(name and "=" not in name for name in names):
            raise ValueError(Text("A command cannot be given a NUL character, or a variable without a proper name."))
        return value

    @field_validator(*_HTTP_FIELDS)
    @classmethod
    def _check_needs_url(cls, value: Any, info: ValidationInfo) -> Any:
        if value and info.data.get("command"):
            raise ValueError(Text("This needs a URL. A command gets its secrets as variables."))
        return value

    @field_validator("auth")
    @classmethod
    def _check_auth(cls, auth: str, info: ValidationInfo) -> str:
        kind, oauth = info.data.get("kind"), info.data.get("oauth")
        signs_in = bool(oauth and oauth.authorization_url)
        if auth != "shared" and (kind == "openai" or info.data.get("command")):
            raise ValueError(Text("Only an HTTP API, or an MCP server with a URL, can act as the user."))
        if auth == "per_user" and "oauth" in info.data and not signs_in and (oauth or kind == "http"):
            raise ValueError(Text("For each user to sign in, give an OAuth2 client with its authorization URL."))
        if auth == "forward" and oauth:
            raise ValueError(Text("A forwarded token needs no OAuth2 client. Remove it."))
        if auth == "shared" and signs_in:
            raise ValueError(Text("An authorization URL is only for a connection where each user signs in."))
        return auth

    @field_validator("shared_session")
    @classmethod
    def _check_shared_session(cls, shared: bool, info: ValidationInfo) -> bool:
        if shared and info.data.get("auth", "shared") != "shared":
            raise ValueError(Text("Users who have their own tokens cannot share a session."))
        return shared

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        # A pasted token often ends in a line break.
        headers = {name.strip(): value.strip() for name, value in headers.items()}
        for name, value in headers.items():
            if not HEADER_NAME.fullmatch(name) or not value.isprintable():
                raise ValueError(Text("The header {name} has a character that HTTP cannot send.", name=name))
        return headers

    @field_validator("query")
    @classmethod
    def _check_query(cls, query: dict[str, str]) -> dict[str, str]:
        query = {name.strip(): value.strip() for name, value in query.items()}
        if not all(name and name.isprintable() and value.isprintable() for name, value in query.items()):
            raise ValueError(Text("Each query parameter needs a name, and may hold only printable characters."))
        return query

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Check a connection before it is saved.

        The success rule is checked here and not in a validator, so that a stored connection always loads.
        """
        connection = super().parse(data)
        if problem := success_problem(connection.success):
            raise Invalid.about("success", problem)
        return connection

    @property
    def destination(self) -> tuple[Any, ...]:
        """Where a call goes, and with what credentials."""
        return self.url, self.secrets, self.query, self.command, self.args, self.cwd, self.env, self.auth

    @property
    def grant_terms(self) -> list[Any]:
        """What a user agrees to by signing in. If any of it changes, their grant ends."""
        return [self.auth, self.url, self.oauth and self.oauth.model_dump(exclude={"client_secret"})]

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """The texts to mask, longest first: each credential, and each part of one that might be repeated by itself."""
        found = {self.oauth.client_secret} if self.oauth else set()
        for name, value in (*self.headers.items(), *self.query.items()):
            if not _PLAIN_HEADER.fullmatch(name):
                found.update(_parts(value))
        found.update(commands.credentials_in(self.args, self.env), commands.possible_secrets(self.env))
        return tuple(sorted((secret for secret in found if len(secret) >= _MIN_SECRET_CHARS), key=len, reverse=True))

    @cached_property
    def short_secrets(self) -> tuple[str, ...]:
        """Credentials too short for `secrets`. They are hidden only as whole words, and only in errors and the log.

        A key such as `none` or `1234` may well be an ordinary part of a result, which the model must get unchanged.
        """
        sent = (*self.headers.items(), *self.query.items())
        values = [value for name, value in sent if commands.CREDENTIAL_NAME.search(name)]
        values += commands.credentials_in(self.args, self.env)
        return tuple({part for value in values for part in _parts(value) if 0 < len(part) < _MIN_SECRET_CHARS})


SECRET_FIELDS = ("headers", "query", "oauth", "args", "env")
"""These are stored encrypted, together in one column. Each of the others has a column of its own."""
PLAIN_FIELDS = tuple(name for name in UnsealedConnection.model_fields if name not in SECRET_FIELDS)
FIXED_FIELDS = ("name", "kind")
"""These never change once the connection exists."""


def _parts(value: str) -> Iterator[str]:
    """A header's whole value, the part after its scheme, each cookie's value, and a Basic password."""
    scheme, _, credential = value.rpartition(" ")
    yield value
    yield credential
    yield from (pair.partition("=")[2] for pair in value.split("; "))
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            yield base64.b64decode(credential).decode().partition(":")[2]
