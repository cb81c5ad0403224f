"""Reading a request's headers, and sending JSON back."""

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from skills_app.core.calls.trace_context import NO_TRACE, Trace, read_trace
from skills_app.core.errors import Refusal
from skills_app.core.values import jsontext


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(jsontext.encode(body), status, headers, "application/json")


def refusal_response(refusal: Refusal) -> Response:
    return json_response(refusal.body(), refusal.status, refusal.headers())


def header(request: Request, name: bytes) -> str:
    """Empty if it was not sent. `request.headers` is slow for a missing header, so this reads the raw list."""
    value: bytes
    for sent, value in request.scope["headers"]:
        if sent == name:
            return value.decode("latin-1")
    return ""


def idempotency_key(request: Request) -> str | None:
    key = header(request, b"idempotency-key").strip()
    return (key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key) or None


def trace_of(request: Request) -> Trace:
    parent = header(request, b"traceparent")
    return read_trace(parent, ",".join(request.headers.getlist("tracestate"))) if parent else NO_TRACE
