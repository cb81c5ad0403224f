"""Reads and writes a large JSON value a few items at a time, for the reason that `pieces` gives. Use `jsontext`."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Raw, Struct, structs

from skills_app.core.values import pieces

_READ_CHARS = 16 * 1024
_FEW_ITEMS = 100
_IN_STRING = re.compile(r'(?:[^"\\]++|\\u[dD][89abAB]..(?:\\u[dD][c-fC-F]..|(?=.{6}))|\\u(?![dD][89abAB])....|\\[^u])*')
"""Whole characters of a string. It never ends within an escape, or between the two escapes of a surrogate pair."""
_SPACE = re.compile(r"[ \t\n\r]*")

Decode = Callable[[str], Any]
Encode = Callable[[Any], bytes]


def _whole_items() -> re.Pattern[str]:
    """Matches neighbouring items of an array or an object, up to where one ends. It knows only quotes and brackets."""
    # A repeated group is written `(?>(?:x)*)`, since Python gets the shorter `(?:x)*+` wrong before 3.11.5.
    string, bare, bare_in_item = r'"[^"\\]*+(?>(?:\\.[^"\\]*+)*)"', r'[^"\[\]{}]*+', r'[^"\[\]{},]*+'
    part = string
    for _ in range(8):  # An item that is nested more deeply is read by itself.
        part = rf"{string}|[\[{{]{bare}(?>(?:(?:{part}){bare})*)[\]}}]"
    item = rf"{bare_in_item}(?>(?:(?:{part}){bare_in_item})*)(?=[,\]}}])"
    return re.compile(rf"(?![ \t\n\r]*+[,\]}}]){item}(?:,(?![ \t\n\r]*+[,\]}}]){item})*", re.DOTALL)


_WHOLE_ITEMS = _whole_items()


class Reader:
    """Gives what `decoder` would. `decode_piece` must agree with it, and may be a faster way to read a short text."""

    def __init__(self, text: str, decoder: json.JSONDecoder, decode_piece: Decode) -> None:
        self._text, self._decoder, self._decode_piece = text, decoder, decode_piece
        self._at = 0

    def read(self) -> Any:
        value = self._value()
        if self._next():
            raise self._error("Extra data")
        return value

    def _value(self) -> Any:
        if (first := self._next()) == '"':
            return self._string()
        if first not in ("[", "{"):
            value, self._at = self._decoder.raw_decode(self._text, self._at)
            return value
        with suppress(ValueError):  # It is longer than a piece, or has a fault that is met again below.
            value, length = self._decoder.raw_decode(self._text[self._at : self._at + _READ_CHARS])
            self._at += length
            return value
        self._at += 1
        return self._array() if first == "[" else self._object()

    def _string(self) -> str:
        start, parts = self._at, []
        self._at += 1
        while (run := _IN_STRING.match(self._text, self._at, self._at + _READ_CHARS)) and run[0]:
            parts.append(self._decoded(run, '"', '"'))
        if self._text.startswith('"', self._at):
            self._at += 1
            return "".join(parts)
        text: str
        text, self._at = self._decoder.raw_decode(self._text, start)  # Its end is unusual, or at fault.
        return text

    def _array(self) -> list[Any]:
        items: list[Any] = []
        for some in self._runs("[", "]"):
            items += some or [self._value()]
        return items

    def _object(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for some in self._runs("{", "}"):
            fields |= some or self._field()
        return fields

    def _field(self) -> dict[str, Any]:
        if self._next() != '"':
            raise self._error("Expecting property name enclosed in double quotes")
        name = self._value()
        if not self._take(":"):
            raise self._error("Expecting ':' delimiter")
        return {name: self._value()}

    def _runs(self, opening: str, closing: str) -> Iterator[Any]:
        """As many items at a time as fit in a piece. None asks the caller to read the next one by itself."""
        if self._take(closing):
            return
        while True:
            run = _WHOLE_ITEMS.match(self._text, self._at, self._at + _READ_CHARS)
            yield run and self._decoded(run, opening, closing)
            if self._take(closing):
                return
            if not self._take(","):
                raise self._error("Expecting ',' delimiter")

    def _decoded(self, run: re.Match[str], opening: str, closing: str) -> Any:
        try:
            items = self._decode_piece(opening + run[0] + closing)
        except json.JSONDecodeError as error:
            self._at += error.pos - len(opening)
            raise self._error(error.msg) from None
        self._at = run.end()
        return items

    def _next(self) -> str:
        """Skips spaces, and gives the character after them. Empty at the end."""
        spaces = _SPACE.match(self._text, self._at)
        assert spaces
        self._at = spaces.end()
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        if is_next := self._next() == mark:
            self._at += 1
        return is_next

    def _error(self, cause: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(cause, self._text, self._at)


def write(value: Any, encode: Encode) -> bytes:
    """The same bytes as `encode(value)`, which must write compact JSON."""
    return encode(value) if _is_small(value) else b"".join(_parts(value, encode))


def _is_small(value: Any) -> bool:
    """It looks at a hundred values at most."""
    found = [value]
    for each in found:
        if isinstance(each, dict | list | tuple):
            if len(found) + len(each) > _FEW_ITEMS:
                return False
            found += each.values() if isinstance(each, dict) else each
        elif isinstance(each, Struct) or (isinstance(each, str) and len(each) > pieces.PIECE):
            return False
    return True


def _parts(value: Any, encode: Encode) -> Iterator[bytes]:
    if _is_small(value):
        yield encode(value)
    elif isinstance(value, Struct):
        # msgspec still decides which fields are written, and under which names.
        written = {name: Raw(write(field, encode)) for name, field in structs.asdict(value).items() if field}
        yield encode(structs.replace(value, **written))
    elif isinstance(value, str):
        yield from (b'"', *(encode(piece)[1:-1] for piece in pieces.cut(value)), b'"')
    else:
        yield b"{" if isinstance(value, dict) else b"["
        yield from _items(value, encode)
        yield b"}" if isinstance(value, dict) else b"]"


def _items(value: dict[Any, Any] | list[Any] | tuple[Any, ...], encode: Encode) -> Iterator[bytes]:
    """Many items are taken to be alike, so the size of those just written says how many fit in the next piece."""
    is_object, count, comma = isinstance(value, dict), 1, b""
    unwritten = iter(value.items() if isinstance(value, dict) else value)
    while run := list(islice(unwritten, count)):
        if count > 1:
            parts = [encode(dict(run) if is_object else run)[1:-1]]
        elif is_object:
            ((name, item),) = run
            parts = [encode({name: 0})[1:-2], *_parts(item, encode)]
        else:
            parts = list(_parts(run[0], encode))
        yield from (comma, *parts)
        comma = b","
        if len(value) > _FEW_ITEMS:
            count = max(1, min(4 * count, count * pieces.PIECE // sum(map(len, parts))))
