"""What every runtime route does: find the caller, read the body, and render the answer or the refusal."""

import re
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from agents_app.snapshot.refresh import snapshots
from console.shared.refusals import MAX_BODY_BYTES, too_large
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Invalid, Refusal, Unauthorized
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.encryption import key_digest

MAX_ID_CHARS = 256

TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(jsontext.encode(body), status, headers, "application/json")


def refusal_response(refusal: Refusal) -> Response:
    return json_response(refusal.body(), refusal.status, refusal.headers())


def header(request: Request, name: bytes) -> str:
    """Empty if it was not sent, which `request.headers` is slow to find out."""
    value: bytes
    for sent, value in request.scope["headers"]:
        if sent == name:
            return value.decode("latin-1")
    return ""


async def authenticate(request: Request) -> Caller:
    """The agent that the key belongs to, with no user yet."""
    scheme, _, key = header(request, b"authorization").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthorized(Text("No agent key was sent."))
    digest = key_digest(key.strip())
    return Caller(await snapshots.agent_of(digest), key_digest=digest)


def identify(agent: Caller, request: Request, fields: Mapping[str, Any]) -> Caller:
    """Add the user, conversation and context from a body or a query, or from the equivalent headers."""
    context = fields.get("context")
    if context is not None and not isinstance(context, dict):
        raise Invalid.by_field({"context": [Text("Expected an object.")]})
    user = _identifier(request, fields, "user", b"x-user-id")
    conversation = _identifier(request, fields, "conversation", b"x-conversation-id")
    return Caller(agent.agent, user, conversation, context or {}, agent.key_digest)


async def read_json(request: Request) -> dict[str, Any]:
    declared = header(request, b"content-length")
    if declared.isdigit() and int(declared) > MAX_BODY_BYTES:
        raise too_large()
    body = bytearray()
    while (message := await request.receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise too_large()
        if not message.get("more_body"):
            return _parse(bytes(body))
    raise Invalid(Text("The body was cut off."))


def only(fields: Mapping[str, Any], known: frozenset[str]) -> None:
    """A misspelt `user` would otherwise pass for no user at all."""
    if not fields.keys() <= known:
        raise Invalid.by_field({name[:100]: [Text("There is no such field.")] for name in fields if name not in known})


def text_field(fields: Mapping[str, Any], name: str, limit: int = MAX_BODY_BYTES) -> str:
    value = fields.get(name)
    if value is None:
        return ""
    if type(value) is int:  # Applications often keep ids as numbers.
        value = str(value)
    if not isinstance(value, str):
        raise Invalid.by_field({name: [Text("Expected text.")]})
    if len(value) > limit:
        raise Invalid.by_field({name: [Text("At most {max_length} characters.", max_length=limit)]})
    return value


def idempotency_key(request: Request) -> str | None:
    key = header(request, b"idempotency-key").strip()
    return (key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key) or None


def traceparent(request: Request) -> str:
    value = header(request, b"traceparent")
    return value if value and TRACEPARENT.fullmatch(value) else ""


def _identifier(request: Request, fields: Mapping[str, Any], name: str, header_name: bytes) -> str:
    given = text_field(fields, name, MAX_ID_CHARS)
    sent = header(request, header_name)
    if not sent:
        return given
    # Headers are read as Latin-1, and clients send Chinese ids as UTF-8.
    sent = text_field({name: sent.encode("latin-1").decode(errors="surrogateescape")}, name, MAX_ID_CHARS)
    if given and given != sent:
        raise Invalid.by_field(
            {name: [Text("It differs from the header {header}.", header=header_name.decode().title())]}
        )
    return sent


def _parse(body: bytes) -> dict[str, Any]:
    try:
        value = jsontext.loads(body)
    except ValueError as error:
        raise Invalid(Text("The body is not valid JSON: {cause}", cause=str(error)[:200])) from None
    if not isinstance(value, dict):
        raise Invalid(Text("The body must be a JSON object."))
    return value
