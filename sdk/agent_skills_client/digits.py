"""JSON in which a number such as 1.123456789012345678 keeps every digit."""

import json
import re
import secrets
from collections.abc import Callable
from typing import Any

# A long decimal passes through `json` as a string that starts with this, which no user can guess.
_MARK = secrets.token_hex(16)
_MARKED = re.compile(f'"{_MARK}([^"]*)"')


class WrittenNumber(float):
    """A number that a float would round. `str()` gives every digit, so `Decimal(str(number))` is exact."""

    text = ""

    def __repr__(self) -> str:
        return self.text or super().__repr__()


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=_read_number)


def dumps(value: Any, default: Callable[[Any], Any] | None = None, **options: Any) -> str:
    """Like `json.dumps`, but a `WrittenNumber` is written with all its digits."""
    convert = default and (lambda other: _marked(default(other)))
    return _MARKED.sub(r"\1", json.dumps(_marked(value), default=convert, **options))


def _read_number(text: str) -> float:
    if len(text) <= 15 or repr(float(text)) == text:
        return float(text)
    number = WrittenNumber(text)
    number.text = text
    return number


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _marked(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_marked(item) for item in value]
    return _MARK + value.text if isinstance(value, WrittenNumber) and value.text else value
