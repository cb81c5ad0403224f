"""Reads and writes users' JSON. Long integers stay exact, and Chinese text is not escaped."""

import json
import math
import re
from typing import Any, NoReturn

import msgspec

MAX_DEPTH = 64
_WHOLE = re.compile(r"-?\d+\.0+")
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    if abs(number) < 2**53:
        return number
    if math.isinf(number):
        raise ValueError(f"{text[:40]} is too large a number")
    # An id written as 12345678901234567890.0 has more digits than a float can hold, so it is read as an integer.
    return int(text.partition(".")[0]) if _WHOLE.fullmatch(text) else number


# msgspec is several times faster, so it goes first. If it refuses a text, `json` tries: it accepts lone surrogates,
# and its errors say what is wrong.
_quick_decoder = msgspec.json.Decoder(float_hook=_finite)
_decoder = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=_finite)
_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False, check_circular=False)


def too_deep(value: Any, limit: int = MAX_DEPTH) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def loads(source: str | bytes) -> Any:
    """Parse strict JSON, or raise ValueError with the cause."""
    # msgspec refuses a subclass of str, such as Text.
    text = str(source) if isinstance(source, str) else source.decode().removeprefix("\ufeff")
    try:
        value = _decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("{") + text.count("[") > MAX_DEPTH and too_deep(value):
        raise ValueError(_TOO_DEEP)
    return value


def _decode(text: str) -> Any:
    try:
        return _quick_decoder.decode(text)
    except ValueError:
        return _decoder.decode(text)


def json_or_text(text: str) -> Any:
    """Parses the text if it is a JSON object or array. Many systems send JSON labelled as plain text or HTML."""
    try:
        return loads(text) if text.lstrip().startswith(("{", "[")) else text
    except ValueError:
        return text


def encode(value: Any) -> bytes:
    """Compact UTF-8 JSON. Unlike `encode_checked`, it writes NaN as null, a date as text and a set as a list."""
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError):
        return encode_checked(value)


def encode_checked(value: Any) -> bytes:
    """Raises if the value is not JSON. A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape."""
    return _encoder.encode(value).encode(errors="backslashreplace")


def dumps(value: Any) -> str:
    return encode(value).decode()


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps(value)


def storable(text: str) -> str:
    """Postgres refuses NUL and lone surrogates, so this replaces each with its backslash escape."""
    encodable = text if text.isascii() else text.encode(errors="backslashreplace").decode()
    return encodable.replace("\0", "\\u0000")
