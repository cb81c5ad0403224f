"""Reading a request's headers, and sending JSON back."""

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from skills_app.core.calls.trace_context import NO_TRACE, Trace, read_trace
from skills_app.core.errors import Refusal
from skills_app.core.values import jsontext


class EncodedJson(Response):
    """JSON that is already bytes. It always has the same two headers, so Starlette need not work them out."""

    def __init__(self, body: bytes, status: int = 200) -> None:
        self.body, self.status_code, self.background = body, status, None
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    response = EncodedJson(jsontext.encode(body), status)
    if headers:
        response.headers.update(headers)
    return response


def refusal_response(refusal: Refusal) -> Response:
    return json_response(refusal.body(), refusal.status, refusal.headers())


def new_request(scope: Scope, receive: Receive) -> Request:
    """`request.headers` goes through all headers for each name, so this keeps a dict of them for `header`."""
    scope["first_headers"] = dict(reversed(scope["headers"]))
    return Request(scope, receive)


def header(request: Request, name: bytes) -> str:
    """The first header of this name, or an empty text if none was sent."""
    value: bytes = request.scope["first_headers"].get(name, b"")
    return value.decode("latin-1")


def idempotency_key(request: Request) -> str | None:
    key = header(request, b"idempotency-key").strip()
    return (key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key) or None


def trace_of(request: Request) -> Trace:
    parent = header(request, b"traceparent")
    return read_trace(parent, ",".join(request.headers.getlist("tracestate"))) if parent else NO_TRACE
