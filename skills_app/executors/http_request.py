"""Arguments become a request: each in its place, in its OpenAPI style, and never outside the base URL."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote, urlencode

from skills_app.core import jsontext
from skills_app.core.call import CallError
from skills_app.core.definition import Definition, HttpExecutor, Placement
from skills_app.core.definition_checks import PLACEHOLDER
from skills_app.core.text import Text
from skills_app.executors.base import Failure

_IN_PATH = Placement(location="path")
_IN_QUERY = Placement(location="query")
_IN_BODY = Placement(location="body")
_BODY_METHODS = ("POST", "PUT", "PATCH")
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
_PLAIN_TEXT = "text/plain; charset=utf-8"
_URL_CHARACTERS = "/%:@!$&'()*+,;=?"
_CLIMBS = re.compile(r"(^|[/\\])\.\.($|[/\\;])")
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")

Placed = dict[str, tuple[Any, Placement]]


@dataclass(slots=True)
class Request:
    method: str
    target: str
    """The encoded path and query, to follow the base URL."""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    parts: list[tuple[str, bytes, bool]] | None = None
    """A multipart body: each field's name, its content, and whether it is sent as a file."""


def build_request(definition: Definition, executor: HttpExecutor, arguments: dict[str, Any]) -> Request:
    places = _sort_into_places(definition, executor, arguments)
    try:
        request = Request(executor.method, _target(executor.path, places["path"], places["query"]))
        for name, (value, placement) in places["header"].items():
            if value is not None:
                request.headers[name] = _header(name, value, placement)
        _add_body(request, executor, places)
    except UnicodeEncodeError:
        raise _unusable(Text("An argument holds half of a surrogate pair, which HTTP cannot send.")) from None
    return request


def _sort_into_places(definition: Definition, executor: HttpExecutor, arguments: dict[str, Any]) -> dict[str, Placed]:
    places: dict[str, Placed] = {"path": {}, "query": {}, "header": {}, "body": {}, "whole_body": {}}
    in_path = set(PLACEHOLDER.findall(executor.path))
    in_path -= {place.name for place in executor.place.values() if place.location == "path"}
    usual = _IN_BODY if executor.method in _BODY_METHODS else _IN_QUERY
    # Of two arguments with one name on the wire the later wins, so the model cannot displace a bound one.
    for name in sorted(arguments, key=lambda name: (name in definition.bind, name in executor.place)):
        placement = executor.place.get(name) or (_IN_PATH if name in in_path else usual)
        places[placement.location][placement.name or name] = arguments[name], placement
        if name in in_path and placement.location != "path":
            places["path"][name] = arguments[name], _IN_PATH
    return places


def _target(template: str, path: Placed, query: Placed) -> str:
    route, _, fixed = template.partition("?")
    segments = [_segment(segment, path) for segment in route.removeprefix("/").split("/")]
    target = "/" + "/".join(segments) if route else ""
    written = [
        _fill(pair, path)
        for pair in fixed.split("&")
        if pair and all(path.get(name, (None,))[0] is not None for name in PLACEHOLDER.findall(pair))
    ]
    taken = {unquote(pair.partition("=")[0]) for pair in written}
    if given := [pair for pair in _pairs(query) if pair[0] not in taken]:
        written.append(urlencode(given, quote_via=quote))
    return f"{target}?{'&'.join(written)}" if written else target


def _segment(template: str, path: Placed) -> str:
    if "{" not in template:
        return _literal(template)
    names = PLACEHOLDER.findall(template)
    given = all(path.get(name, (None,))[0] not in (None, "") for name in names)
    segment = _fill(template, path) if given else ""
    # Some servers decode a path before they resolve it, so even an encoded `../` is refused.
    if segment in ("", ".") or _CLIMBS.search(unquote(segment)):
        raise _unusable(Text("{name} cannot be used in a path.", name=", ".join(names)))
    return segment


def _fill(template: str, path: Placed) -> str:
    pieces = enumerate(PLACEHOLDER.split(template))
    return "".join([_in_path(piece, *path[piece]) if index % 2 else _literal(piece) for index, piece in pieces])


@lru_cache(maxsize=16_384)
def _literal(text: str) -> str:
    """A part of the path that the skill's author wrote."""
    return quote(text, safe=_URL_CHARACTERS)


def _in_path(name: str, value: Any, placement: Placement) -> str:
    explode = bool(placement.explode)
    items = [quote(item, safe="") for item in _flat(value)]
    if explode and isinstance(value, dict):
        items = _assignments(items)
    if placement.style == "label":
        return "." + ("." if explode else ",").join(items)
    if placement.style != "matrix":
        return ",".join(items)
    prefix = ";" if explode and isinstance(value, dict) else f";{quote(name, safe='')}="
    return prefix + (prefix if explode else ",").join(items)


def _header(name: str, value: Any, placement: Placement) -> str:
    items = _flat(value)
    text = ",".join(_assignments(items) if placement.explode and isinstance(value, dict) else items)
    if _UNSENDABLE.search(text):
        raise _unusable(Text("{name} has a character that an HTTP header cannot hold.", name=name))
    return text


def _pairs(placed: Placed) -> Iterator[tuple[str, str]]:
    """The fields of a query string or a form."""
    for name, (value, placement) in placed.items():
        if value is None:
            continue
        style = placement.style or "form"
        explode = style == "form" if placement.explode is None else placement.explode
        if not isinstance(value, dict | list):
            yield name, as_text(value)
        elif style == "deepObject":
            yield from _deep_pairs(name, value)
        elif style == "json" or (isinstance(value, dict) and not _spreads(placement)):
            yield name, as_text(value)
        elif not explode:
            yield name, _DELIMITERS.get(style, ",").join(_flat(value))
        elif isinstance(value, list):
            yield from ((name, as_text(item)) for item in value)
        else:
            # A key of the object must not pass for another argument, which may be bound.
            yield from ((key, as_text(item)) for key, item in value.items() if key == name or key not in placed)


def _spreads(placement: Placement) -> bool:
    """Whether an object follows OpenAPI's styles. One that nobody placed is sent as JSON."""
    return placement is not _IN_QUERY and (placement.location == "query" or placement.style is not None)


def _deep_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep_pairs(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)


def _add_body(request: Request, executor: HttpExecutor, places: dict[str, Placed]) -> None:
    fields = places["body"]
    if not fields and not places["whole_body"] and not _takes_body(executor):
        return
    value: Any = next((value for value, _ in places["whole_body"].values()), {})
    if isinstance(value, dict):
        fields = {name: (item, _IN_BODY) for name, item in value.items()} | fields
        value = {name: item for name, (item, _) in fields.items()}
        if executor.encoding == "multipart":
            files = {name for name, (_, placement) in fields.items() if placement.style == "file"}
            request.parts = [(name, text.encode(), name in files) for name, text in _pairs(fields)]
            return
        if executor.encoding == "form":
            value = urlencode(list(_pairs(fields)))
    request.body = jsontext.encode(value) if executor.encoding == "json" else as_text(value).encode()
    request.headers["Content-Type"] = executor.content_type or _CONTENT_TYPES.get(executor.encoding, _PLAIN_TEXT)


def _takes_body(executor: HttpExecutor) -> bool:
    """Whether to send an empty object when every field of the body was left out."""
    locations = {place.location for place in executor.place.values()}
    if "whole_body" in locations or executor.encoding == "text":
        return False
    return "body" in locations or executor.method in _BODY_METHODS


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def _flat(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [as_text(part) for pair in value.items() for part in pair]
    return [as_text(item) for item in value] if isinstance(value, list) else [as_text(value)]


def _assignments(items: list[str]) -> list[str]:
    return [f"{key}={value}" for key, value in zip(items[::2], items[1::2], strict=True)]


def _unusable(message: str) -> Failure:
    return Failure(CallError("INVALID_ARGUMENTS", message, Text("Correct the argument and call again.")), fault=False)
