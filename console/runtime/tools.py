"""The lists that an agent fetches, served from memory."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import mmh3
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.tools import Tool
from console.runtime.http import authenticate, header, identify
from skills_app.core import formats
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext

# Finished lists by their format and tools. A tool never changes, so an entry is never stale.
_recent: dict[tuple[str, tuple[Tool, ...]], tuple[bytes, str]] = {}
_RECENT_LISTS, _RECENT_BYTES = 256, 128 * 1024


async def tools(request: Request) -> Response:
    _, offered = await _offered(request)
    format = format_of(request.query_params)
    key = format, tuple(offered)
    if (tagged := _recent.get(key)) is None:
        tagged = _tagged(tools_body(offered, format))
        if len(_recent) >= _RECENT_LISTS:
            _recent.clear()
        if len(tagged[0]) <= _RECENT_BYTES:
            _recent[key] = tagged
    return _revalidated(request, *tagged)


async def config(request: Request) -> Response:
    caller, offered = await _offered(request)
    skills = b",".join([tool.config for tool in offered])
    return _revalidated(request, *_tagged(b'{"agent":%b,"skills":[%b]}' % (jsontext.encode(caller.agent), skills)))


def format_of(fields: Mapping[str, Any]) -> str:
    format = fields.get("format") or "openai"
    if format not in formats.FORMATS:
        raise Invalid.by_field({"format": [Text("Expected {expected}.", expected=", ".join(formats.FORMATS))]})
    return str(format)


def tools_body(offered: Sequence[Tool], format: str, extra: Mapping[str, Any] | None = None) -> bytes:
    """Joined from bytes that were rendered once, so that every worker sends the same."""
    entries = [tool.rendered(format) for tool in offered]
    if format == "prompt":
        listed = b'"prompt":' + jsontext.encode(formats.prompt_text(map(json.loads, entries)))
    else:
        listed = b'"tools":[%b]' % b",".join(entries)
    rest = jsontext.encode({"versions": {tool.name: tool.number for tool in offered}, **(extra or {})})
    return b"{%b,%b" % (listed, rest[1:])


async def _offered(request: Request) -> tuple[Caller, list[Tool]]:
    caller = identify(await authenticate(request), request, request.query_params)
    snapshots.fetched.add(caller.agent)
    return caller, snapshots.current.offered(caller)


def _tagged(body: bytes) -> tuple[bytes, str]:
    return body, f'"{mmh3.mmh3_x64_128_digest(body).hex()}"'


def _revalidated(request: Request, body: bytes, tag: str) -> Response:
    headers = {"etag": tag, "cache-control": "private, no-cache"}
    # A proxy that compresses weakens the tag to W/"...", which still contains it.
    if tag in header(request, b"if-none-match"):
        return Response(None, 304, headers)
    return Response(body, 200, headers, "application/json")


routes = [Route("/runtime/v1/tools", tools), Route("/runtime/v1/config", config)]
