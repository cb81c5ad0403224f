"""A connection with its secrets in the clear. It lives in memory only."""

import base64
import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from skills_app.core.calls.conditions import success_problem
from skills_app.core.definition.checks import HEADER_NAME
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.names import check_name
from skills_app.core.values.typed_input import Strict

# Masking `application/json` or a version number wherever it appears would garble results.
_PLAIN_HEADER = re.compile(r"accept.*|content-.*|user-agent|cache-control|.*version", re.IGNORECASE)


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
        raise ValueError(Text("Leave credentials and the query out of the URL. Secrets go in headers."))
    return url


Url = Annotated[str, Field(max_length=2000), AfterValidator(_check_url)]


class OAuth(Strict):
    """The OAuth2 client credentials grant."""

    token_url: Url
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1, repr=False)
    scope: str = ""


class UnsealedConnection(Strict):
    name: Annotated[str, AfterValidator(check_name)]
    kind: Literal["http", "mcp", "openai"] = "http"
    url: Url
    headers: dict[str, str] = Field({}, max_length=50, repr=False)
    oauth: OAuth | None = None
    ca_certificate: str = Field("", max_length=100_000, repr=False)
    max_concurrent: int | None = Field(None, ge=1, le=1000)
    shared_session: bool = False
    success: str = ""
    result_path: str = Field("", max_length=200)
    error_path: str = Field("", max_length=200)

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        # A pasted token often ends in a line break.
        headers = {name.strip(): value.strip() for name, value in headers.items()}
        for name, value in headers.items():
            if not HEADER_NAME.fullmatch(name) or not value.isprintable():
                raise ValueError(Text("The header {name} has a character that HTTP cannot send.", name=name))
        return headers

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Only saving judges the success rule, so that a stored connection always loads."""
        connection = super().parse(data)
        if problem := success_problem(connection.success):
            raise Invalid.about("success", problem)
        return connection

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """Every form in which a downstream might echo a credential, longest first."""
        found = {self.oauth.client_secret} if self.oauth else set()
        for name, value in self.headers.items():
            if not _PLAIN_HEADER.fullmatch(name):
                found.update(_forms(value))
        return tuple(sorted((secret for secret in found if len(secret) >= 6), key=len, reverse=True))


def _forms(value: str) -> Iterator[str]:
    scheme, _, credential = value.rpartition(" ")
    yield value
    yield credential
    yield from (pair.partition("=")[2] for pair in value.split("; "))
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            yield base64.b64decode(credential).decode().partition(":")[2]
