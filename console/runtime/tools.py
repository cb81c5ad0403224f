"""The lists that an agent fetches, served from memory."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import mmh3
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from agents_app.picks.notes import notes
from agents_app.snapshot import read_result
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.tools import Tool
from console.runtime.callers import Who
from console.runtime.http import EncodedJson, header
from console.runtime.operation import operation
from skills_app.core import formats
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext

# Recently sent lists and their ETags, by format and tools. A `Tool` is immutable, so an entry is never stale.
_recent: dict[tuple[str, tuple[Tool, ...]], tuple[bytes, str]] = {}
_RECENT_LISTS, _RECENT_BYTES = 256, 128 * 1024

Format = Annotated[str, Meta(extra_json_schema={"enum": list(formats.FORMATS)})]


class ListQuery(Who, kw_only=True):
    format: Format = "openai"


class ToolList(TypedDict):
    tools: NotRequired[Annotated[list[dict[str, Any]], Meta(description="In the provider's format.")]]
    prompt: NotRequired[Annotated[str, Meta(description="In place of `tools`, for the format `prompt`.")]]
    versions: Annotated[dict[str, int | None], Meta(description="Each skill's version.")]
    ranker: NotRequired[Annotated[Literal["keyword", "hybrid"], Meta(description="Only in a selection.")]]


class AgentConfig(TypedDict):
    agent: str
    skills: list[dict[str, Any]]


@operation("GET", "/runtime/v1/tools", "Lists", answer=ToolList, etag=True)
async def tools(request: Request, caller: Caller, query: ListQuery) -> Response:
    """List the agent's skills as tools.

    Sorted by name. Send the `ETag` back in `If-None-Match` to get 304 while nothing has changed.
    """
    format, offered = checked_format(query.format), _offered(caller)
    offered = read_result.offered_with(snapshots.current, caller.agent, offered)
    key = format, tuple(offered)
    if (tagged := _recent.get(key)) is None:
        tagged = _with_etag(tools_body(offered, format))
        if len(_recent) >= _RECENT_LISTS:
            _recent.clear()
        if len(tagged[0]) <= _RECENT_BYTES:
            _recent[key] = tagged
    return _unless_unchanged(request, *tagged)


@operation("GET", "/runtime/v1/config", "Lists", answer=AgentConfig, etag=True)
async def config(request: Request, caller: Caller, query: Who) -> Response:
    """Describe each offered skill.

    Its version, label, definition as the model sees it, kind, timeout, confirmation policy, and whether it is
    client-run.
    """
    offered = _offered(caller)
    skills = b",".join([tool.config for tool in offered])
    return _unless_unchanged(
        request, *_with_etag(b'{"agent":%b,"skills":[%b]}' % (jsontext.encode(caller.agent), skills))
    )


def checked_format(format: str) -> str:
    format = format or "openai"
    if format not in formats.FORMATS:
        raise Invalid.by_field({"format": [Text("Expected {expected}.", expected=", ".join(formats.FORMATS))]})
    return format


def tools_body(offered: Sequence[Tool], format: str, extra: Mapping[str, Any] | None = None) -> bytes:
    """A `ToolList`, joined from each tool's cached JSON, so that every worker sends the same bytes."""
    entries = [tool.rendered(format) for tool in offered]
    if format == "prompt":
        listed = b'"prompt":' + jsontext.encode(formats.prompt_text(map(jsontext.reread, entries)))
    else:
        listed = b'"tools":[%b]' % b",".join(entries)
    rest = jsontext.encode({"versions": {tool.name: tool.number for tool in offered}, **(extra or {})})
    return b"{%b,%b" % (listed, rest[1:])


def _offered(caller: Caller) -> list[Tool]:
    snapshots.fetched.add(caller.agent)
    notes.note(snapshots.current, caller, "all")
    return snapshots.current.offered(caller)


def _with_etag(body: bytes) -> tuple[bytes, str]:
    return body, f'"{mmh3.mmh3_x64_128_digest(body).hex()}"'


def _unless_unchanged(request: Request, body: bytes, tag: str) -> Response:
    # This is not a test for equality, because a proxy that compresses the list sends the tag back as W/"tag".
    response = Response(status_code=304) if tag in header(request, b"if-none-match") else EncodedJson(body)
    response.raw_headers += [(b"etag", tag.encode()), (b"cache-control", b"private, no-cache")]
    return response


routes = [tools, config]
