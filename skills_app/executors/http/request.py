"""Builds the HTTP request for a call. Each argument goes where `place` says, and none can leave the base URL."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import httpx2
from msgspec import Struct

from skills_app.core.calls.files import UNKNOWN_TYPE, File, extension_of, type_by_name
from skills_app.core.calls.vocabulary import CallError
from skills_app.core.definition.checks import PLACEHOLDER
from skills_app.core.definition.fields import BODY_METHODS, Definition, HttpExecutor, Manner, Placement
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.jsontext import as_text
from skills_app.executors import failures
from skills_app.executors.base import Failure
from skills_app.executors.http.uploads import Upload, upload_of

_IN_PATH = Placement(location="path")
_IN_QUERY = Placement(location="query")
_IN_BODY = Placement(location="body")
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
_PLAIN_TEXT = "text/plain; charset=utf-8"
_URL_CHARACTERS = "/%:@!$&'()*+,;=?"
# What `allow_reserved` leaves as it is. The other reserved characters would end the value or change its meaning.
_RESERVED_IN_PATH = ":@!$&'()*+,="
_RESERVED_IN_QUERY = ":/?@!$'()*,;="
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_NOT_ASCII = re.compile(r"[^ -~]")
_UNRESERVED = re.compile(r"[\w.~-]*", re.ASCII)
_PARENT_FOLDER = re.compile(r"(^|[/\\])\.\.($|[/\\;])")
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")

Placed = dict[str, tuple[Any, Manner]]
Files = Mapping[str, File]


class Request(Struct):
    method: str
    target: str
    """The encoded path and query, which are appended to the base URL."""
    headers: dict[str, str] = {}
    body: bytes | None = None


class _Template(Struct):
    """A segment of a path, or a pair of a query, with the author's own text already encoded."""

    start: str
    slots: list[tuple[str, str]]
    """Each placeholder's name, and the text that follows it."""


class _Field(Struct):
    """One `name=value` of a query or a form, or one part of a multipart body. Several texts are sent joined."""

    name: str
    texts: list[str]
    manner: Manner
    is_json: bool = False


class _Address(Struct):
    segments: list[tuple[str, _Template]]
    """Each segment of the path that has a placeholder, after the fixed text that leads up to it."""
    end: str
    """The fixed text that ends the path."""
    pairs: list[_Template]
    names: frozenset[str]


def build_request(
    definition: Definition, executor: HttpExecutor, arguments: dict[str, Any], files: Files | None = None
) -> Request:
    places = _sort_into_places(definition, executor, arguments)
    try:
        request = Request(executor.method, _target(executor.path, places["path"], places["query"]))
        if executor.accept:
            request.headers["Accept"] = executor.accept
        for name, (value, placement) in places["header"].items():
            if value is not None:
                request.headers[name] = _header(name, value, placement)
        if places["body"] or places["whole_body"] or _takes_body(executor):
            _add_body(request, executor, places, files or {})
    except UnicodeEncodeError:
        raise _invalid_argument(Text("An argument holds half of a surrogate pair, which HTTP cannot send.")) from None
    return request


def _sort_into_places(definition: Definition, executor: HttpExecutor, arguments: dict[str, Any]) -> dict[str, Placed]:
    places: dict[str, Placed] = {"path": {}, "query": {}, "header": {}, "body": {}, "whole_body": {}, "file_name": {}}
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
    segments, fixed = [], ""
    for template in map(_template, route.removeprefix("/").split("/") if route else []):
        if template.slots:
            segments.append((f"{fixed}/", template))
            fixed = ""
        else:
            fixed += f"/{template.start}"
    pairs = [_template(pair) for pair in query.split("&") if pair]
    return _Address(segments, fixed, pairs, frozenset(PLACEHOLDER.findall(written)))


def _template(written: str) -> _Template:
    pieces = PLACEHOLDER.split(written)
    first, *literals = (quote(piece, safe=_URL_CHARACTERS) for piece in pieces[::2])
    return _Template(first, list(zip(pieces[1::2], literals, strict=True)))


def _target(written: str, path: Placed, query: Placed) -> str:
    address = _address(written)
    target, pairs, taken = "", [], set()
    for text, template in address.segments:
        target += text + _segment(template, path)
    target += address.end
    for template in address.pairs:
        if (pair := _fill(template, path, (None,), _RESERVED_IN_QUERY)) is not None:
            pairs.append(pair)
            taken.add(unquote(pair.partition("=")[0]))
    for field in _fields(query):
        if field.name not in taken:
            pairs.append(_encode_field(field, _quoted))
    return f"{target}?{'&'.join(pairs)}" if pairs else target


def _segment(template: _Template, path: Placed) -> str:
    segment = _fill(template, path, (None, ""), _RESERVED_IN_PATH)
    # Some servers decode a path before they resolve it, so even an encoded `../` is refused.
    if not segment or segment == "." or _PARENT_FOLDER.search(unquote(segment)):
        raise _invalid_argument(
            Text("{name} cannot be used in a path.", name=", ".join(name for name, _ in template.slots))
        )
    return segment


def _fill(template: _Template, path: Placed, absent: tuple[Any, ...], reserved: str) -> str | None:
    """Put the arguments into the template. Returns None if one is missing, or has a value that is in `absent`."""
    text = template.start
    for name, literal in template.slots:
        value, placement = path.get(name, (None, _IN_PATH))
        if value in absent:
            return None
        text += _in_path(name, value, placement, reserved) + literal
    return text


def _quoted(text: str) -> str:
    return text if _UNRESERVED.fullmatch(text) else quote(text, safe="")


def _in_path(name: str, value: Any, manner: Manner, reserved: str) -> str:
    """`reserved` has the characters that `allow_reserved` leaves as they are in this part of the address."""
    if isinstance(value, str) and not (manner.style or manner.allow_reserved):
        return _quoted(value)
    items = [jsontext.dumps(value)] if manner.style == "json" else _as_texts(value)
    items = [quote(item, safe=reserved) if manner.allow_reserved else _quoted(item) for item in items]
    if manner.explode and isinstance(value, dict) and manner.style != "json":
        items = _assignments(items)
    if manner.style == "label":
        return "." + ("." if manner.explode else ",").join(items)
    if manner.style != "matrix":
        return quote(_delimiter(manner), safe=",").join(items) if len(items) != 1 else items[0]
    prefix = ";" if manner.explode and isinstance(value, dict) else f";{quote(name, safe='')}="
    return prefix + (prefix if manner.explode else ",").join(items)


def _header(name: str, value: Any, manner: Manner) -> str:
    if manner.style == "json":
        return _NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], jsontext.dumps(value))
    items = _as_texts(value)
    text = _delimiter(manner).join(_assignments(items) if manner.explode and isinstance(value, dict) else items)
    if _UNSENDABLE.search(text):
        raise _invalid_argument(Text("{name} has a character that an HTTP header cannot hold.", name=name))
    return text


def _delimiter(manner: Manner) -> str:
    return _DELIMITERS.get(manner.style or "", ",")


def _fields(placed: Placed) -> Iterator[_Field]:
    """The fields of a query string or a form."""
    for name, (value, manner) in placed.items():
        if value is None:
            continue
        style = manner.style or "form"
        if style != "json" and not isinstance(value, (dict, list)):
            yield _Field(name, [as_text(value)], manner)
        elif style == "json" or (isinstance(value, dict) and not _uses_openapi_style(manner)):
            yield _Field(name, [jsontext.dumps(value)], manner, is_json=True)
        elif style == "deepObject":
            yield from (_Field(key, [text], manner) for key, text in _deep_pairs(name, value))
        elif not (style in ("form", "file") if manner.explode is None else manner.explode):
            yield _Field(name, _as_texts(value), manner)
        elif isinstance(value, list):
            yield from (_Field(name, [as_text(item)], manner, isinstance(item, (dict, list))) for item in value)
        else:
            # Skip a key that has another argument's name, or the model could override a bound argument with it.
            for key, item in value.items():
                if key == name or key not in placed:
                    items = item if isinstance(item, list) else [item]
                    yield from (_Field(key, [as_text(each)], manner) for each in items if each is not None)


def _encode_field(field: _Field, encode: Callable[[str], str]) -> str:
    """Each text is encoded by itself, so that a server can tell a comma between two from a comma within one."""
    encode_text = _with_reserved if field.manner.allow_reserved else encode
    delimiter = quote(_delimiter(field.manner), safe=",") if len(field.texts) > 1 else ""
    return f"{encode(field.name)}={delimiter.join(map(encode_text, field.texts))}"


def _with_reserved(text: str) -> str:
    return quote(_LONE_PERCENT.sub("%25", text), safe=_RESERVED_IN_QUERY + "%")


def _uses_openapi_style(manner: Manner) -> bool:
    """Whether an object is sent in one of OpenAPI's styles. If the definition does not place it, it is sent as JSON."""
    in_query = isinstance(manner, Placement) and manner.location == "query" and manner is not _IN_QUERY
    return in_query or manner.style not in (None, "file")


def _deep_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep_pairs(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)


def _add_body(request: Request, executor: HttpExecutor, places: dict[str, Placed], files: Files) -> None:
    fields = places["body"]
    value, whole = next(iter(places["whole_body"].values()), ({}, _IN_BODY))
    if isinstance(value, dict):
        manners = whole.fields if isinstance(whole, Placement) else {}
        fields = {name: (item, manners.get(name, _IN_BODY)) for name, item in value.items()} | fields
        value = {name: item for name, (item, _) in fields.items()}
        if executor.encoding == "multipart":
            _add_parts(request, fields, places["file_name"], files)
            return
        if executor.encoding == "form":
            value = "&".join(_encode_field(field, quote_plus) for field in _fields(fields))
    elif fields:
        message = Text("{name} has no place in a body that is not an object. Set executor.place.", name=min(fields))
        raise failures.executor(message)
    if executor.encoding == "text" and isinstance(value, str) and whole.style != "text":
        upload = _upload(next(iter(places["whole_body"])), value, executor.content_type or "", files)
        request.body, request.headers["Content-Type"] = upload.content, _body_type(executor.content_type, upload)
        return
    request.body = jsontext.encode(value) if executor.encoding == "json" else as_text(value).encode()
    request.headers["Content-Type"] = executor.content_type or _CONTENT_TYPES.get(executor.encoding, _PLAIN_TEXT)


def _body_type(stated: str | None, upload: Upload) -> str:
    """A wildcard, such as `image/*`, leaves the type to the file."""
    return stated if stated and "*" not in stated else upload.type or (UNKNOWN_TYPE if stated else _PLAIN_TEXT)


def _upload(name: str, text: str, media_types: str, files: Files) -> Upload:
    try:
        return upload_of(name, text, media_types, files)
    except UnicodeEncodeError:
        raise
    except ValueError as error:
        raise _invalid_argument(error.args[0]) from None


def _add_parts(request: Request, fields: Placed, file_names: Placed, files: Files) -> None:
    unused = {name: _as_texts(given) for name, (given, _) in file_names.items() if given is not None}
    # Servers that stream an upload ignore the fields that follow it.
    files_last = sorted(_fields(fields), key=lambda field: field.manner.style == "file")
    parts = [(field.name, _part(field, unused.get(field.name, []), files)) for field in files_last]
    if parts:
        encoded = httpx2.Request("POST", "/", files=parts)
        request.body, request.headers["Content-Type"] = encoded.read(), encoded.headers["Content-Type"]
    else:
        request.body, request.headers["Content-Type"] = b"--empty--\r\n", "multipart/form-data; boundary=empty"


def _part(field: _Field, file_names: list[str], files: Files) -> tuple[str | None, bytes, str]:
    """Return a part's file name, content and type. A file takes the next of `file_names`, or else its field's name."""
    text = _delimiter(field.manner).join(field.texts)
    # OpenAPI may list several types, and wildcards such as `image/*`.
    listed = [each.strip() for each in (field.manner.content_type or "").split(",") if each.strip()]
    exact = [each for each in listed if "*" not in each]
    if field.manner.style != "file":
        return None, text.encode(), exact[0] if exact else _CONTENT_TYPES["json"] if field.is_json else _PLAIN_TEXT
    name = file_names.pop(0) if file_names else ""
    upload = _upload(field.name, text, type_by_name(name) or ",".join(listed), files)
    name = name or upload.name
    told = [each for each in (type_by_name(name), upload.type) if each]
    allowed = [each for each in told if not listed or any(fnmatchcase(each, pattern) for pattern in listed)]
    if not (media_type := next(iter(allowed + exact), "")):
        return name or field.name, upload.content, UNKNOWN_TYPE
    return name or field.name + extension_of(media_type.partition(";")[0]), upload.content, media_type


def _takes_body(executor: HttpExecutor) -> bool:
    """Whether to send an empty object when every field of the body was left out."""
    locations = {place.location for place in executor.place.values()} if executor.place else ()
    if executor.method not in BODY_METHODS and "body" not in locations:
        return False
    return not (executor.optional_body or "whole_body" in locations or executor.encoding == "text")


def _as_texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [as_text(part) for pair in value.items() for part in pair]
    return [as_text(item) for item in value] if isinstance(value, list) else [as_text(value)]


def _assignments(items: list[str]) -> list[str]:
    return [f"{key}={value}" for key, value in zip(items[::2], items[1::2], strict=True)]


def _invalid_argument(message: str) -> Failure:
    return Failure(CallError("INVALID_ARGUMENTS", message, Text("Correct the argument and call again.")), fault=False)
