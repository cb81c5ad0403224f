"""Builds the HTTP request for a call. Each argument goes where `place` says, and none can leave the base URL."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode

from msgspec import Struct

from skills_app.core.calls.vocabulary import CallError
from skills_app.core.definition.checks import PLACEHOLDER
from skills_app.core.definition.fields import BODY_METHODS, Definition, HttpExecutor, Placement
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.jsontext import as_text
from skills_app.executors import failures
from skills_app.executors.base import Failure

_IN_PATH = Placement(location="path")
_IN_QUERY = Placement(location="query")
_IN_BODY = Placement(location="body")
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
_PLAIN_TEXT = "text/plain; charset=utf-8"
_URL_CHARACTERS = "/%:@!$&'()*+,;=?"
_UNRESERVED = re.compile(r"[\w.~-]*", re.ASCII)
_PARENT_FOLDER = re.compile(r"(^|[/\\])\.\.($|[/\\;])")
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")

Placed = dict[str, tuple[Any, Placement]]


class Request(Struct):
    method: str
    target: str
    """The encoded path and query, to follow the base URL."""
    headers: dict[str, str] = {}
    body: bytes | None = None
    parts: list[tuple[str, bytes, bool]] | None = None
    """A multipart body: each field's name, its content, and whether it is sent as a file."""


class _Template(NamedTuple):
    """A segment of a path, or a pair of a query, with the author's own text already encoded."""

    start: str
    slots: list[tuple[str, str]]
    """Each placeholder's name, and the text that follows it."""


class _Address(NamedTuple):
    segments: list[_Template]
    pairs: list[_Template]
    names: frozenset[str]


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
    in_path, placed, bound, names = _address(executor.path).names, executor.place, definition.bind, list(arguments)
    if placed or bound:
        in_path -= {place.name for place in placed.values() if place.location == "path"}
        # If two arguments are sent under one name, the later wins. Bound ones go last, so the model cannot win.
        names.sort(key=lambda name: (name in bound, name in placed))
    usual = _IN_BODY if executor.method in BODY_METHODS else _IN_QUERY
    for name in names:
        placement = placed.get(name) or (_IN_PATH if name in in_path else usual)
        places[placement.location][placement.name or name] = arguments[name], placement
        if name in in_path and placement.location != "path":
            places["path"][name] = arguments[name], _IN_PATH
    return places


@lru_cache(maxsize=16_384)
def _address(written: str) -> _Address:
    route, _, query = written.partition("?")
    segments = ["", *route.removeprefix("/").split("/")] if route else []
    pairs = [_template(pair) for pair in query.split("&") if pair]
    return _Address([_template(segment) for segment in segments], pairs, frozenset(PLACEHOLDER.findall(written)))


def _template(written: str) -> _Template:
    pieces = PLACEHOLDER.split(written)
    first, *literals = (quote(piece, safe=_URL_CHARACTERS) for piece in pieces[::2])
    return _Template(first, list(zip(pieces[1::2], literals, strict=True)))


def _target(written: str, path: Placed, query: Placed) -> str:
    address = _address(written)
    target = "/".join([_segment(each, path) if each.slots else each.start for each in address.segments])
    pairs, taken = [], set()
    for template in address.pairs:
        if (pair := _fill(template, path, (None,))) is not None:
            pairs.append(pair)
            taken.add(unquote(pair.partition("=")[0]))
    pairs += [f"{_quoted(name)}={_quoted(text)}" for name, text in _pairs(query) if name not in taken]
    return f"{target}?{'&'.join(pairs)}" if pairs else target


def _segment(template: _Template, path: Placed) -> str:
    segment = _fill(template, path, (None, ""))
    # Some servers decode a path before they resolve it, so even an encoded `../` is refused.
    if not segment or segment == "." or _PARENT_FOLDER.search(unquote(segment)):
        raise _unusable(Text("{name} cannot be used in a path.", name=", ".join(name for name, _ in template.slots)))
    return segment


def _fill(template: _Template, path: Placed, absent: tuple[Any, ...]) -> str | None:
    """None if one of its arguments is absent."""
    text = template.start
    for name, literal in template.slots:
        value, placement = path.get(name, (None, _IN_PATH))
        if value in absent:
            return None
        text += _in_path(name, value, placement) + literal
    return text


def _quoted(text: str) -> str:
    return text if _UNRESERVED.fullmatch(text) else quote(text, safe="")


def _in_path(name: str, value: Any, placement: Placement) -> str:
    if placement.style is None and isinstance(value, str):
        return _quoted(value)
    explode = bool(placement.explode)
    items = [_quoted(item) for item in _flat(value)]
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
        if not isinstance(value, (dict, list)):
            yield name, as_text(value)
            continue
        style = placement.style or "form"
        explode = style == "form" if placement.explode is None else placement.explode
        if style == "deepObject":
            yield from _deep_pairs(name, value)
        elif style == "json" or (isinstance(value, dict) and not _spreads(placement)):
            yield name, as_text(value)
        elif not explode:
            yield name, _DELIMITERS.get(style, ",").join(_flat(value))
        elif isinstance(value, list):
            yield from ((name, as_text(item)) for item in value)
        else:
            # Skip a key that has another argument's name, or the model could override a bound argument with it.
            yield from ((key, as_text(item)) for key, item in value.items() if key == name or key not in placed)


def _spreads(placement: Placement) -> bool:
    """Whether an object is sent in one of OpenAPI's styles. If the definition does not place it, it is sent as JSON."""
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
    elif fields:
        message = Text("{name} has no place in a body that is not an object. Set executor.place.", name=min(fields))
        raise failures.executor(message)
    request.body = jsontext.encode(value) if executor.encoding == "json" else as_text(value).encode()
    request.headers["Content-Type"] = executor.content_type or _CONTENT_TYPES.get(executor.encoding, _PLAIN_TEXT)


def _takes_body(executor: HttpExecutor) -> bool:
    """Whether to send an empty object when every field of the body was left out."""
    locations = {place.location for place in executor.place.values()} if executor.place else ()
    if "whole_body" in locations or executor.encoding == "text":
        return False
    return "body" in locations or executor.method in BODY_METHODS


def _flat(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [as_text(part) for pair in value.items() for part in pair]
    return [as_text(item) for item in value] if isinstance(value, list) else [as_text(value)]


def _assignments(items: list[str]) -> list[str]:
    return [f"{key}={value}" for key, value in zip(items[::2], items[1::2], strict=True)]


def _unusable(message: str) -> Failure:
    return Failure(CallError("INVALID_ARGUMENTS", message, Text("Correct the argument and call again.")), fault=False)
