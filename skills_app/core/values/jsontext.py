"""Reads and writes users' JSON. Numbers keep their digits, and Chinese text is not escaped."""

import json
import re
import secrets
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec

from skills_app.core.values import json_pieces, pieces
from skills_app.core.values.decimals import LongDecimal, read_number, with_long_decimals

MAX_DEPTH = 64
MAX_SENT_VALUES = 500_000
"""The most JSON values that one request may hold. Each takes about 100 bytes once parsed, however short its text."""
LARGE_CHARS = 256 * 1024
# A long decimal passes through other JSON writers as a string that starts with this, which no user can guess.
_MARK = secrets.token_hex(16)
_MARKED = re.compile(f'"{_MARK}([^"]*)"')
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"


class TooManyValues(ValueError):
    pass


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _encodable(value: Any) -> Any:
    """What msgspec writes for a subclass of float or str, which it does not know."""
    if isinstance(value, LongDecimal):
        return msgspec.Raw(value.text)
    if isinstance(value, str):
        return str.__str__(value)
    raise TypeError(f"{type(value).__name__} is not a JSON value")


# msgspec is several times faster, so it goes first. If it refuses a text, `json` tries: it accepts lone surrogates,
# and its errors say what is wrong.
_quick_decoder = msgspec.json.Decoder(float_hook=read_number)
_decoder = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=read_number)
_trusting_decoder = json.JSONDecoder(parse_float=read_number)
_quick_encoder = msgspec.json.Encoder(enc_hook=_encodable)
_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False, check_circular=False)


class _Thread(threading.local):
    encode: Callable[[Any], bytes] = _quick_encoder.encode


_this_thread = _Thread()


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


def loads(source: str | bytes, most_values: int | None = None) -> Any:
    """Parse strict JSON, or raise ValueError with the cause. Parse a text of over `LARGE_CHARS` in a thread."""
    # msgspec refuses a subclass of str, such as Text.
    text = str(source) if isinstance(source, str) else source.decode().removeprefix("\ufeff")
    if most_values and len(text) > most_values and _has_more_values(text, most_values):
        raise TooManyValues(f"it holds more than {most_values:,} values")
    try:
        value = _decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if (len(text) > LARGE_CHARS or text.count("{") + text.count("[") > MAX_DEPTH) and too_deep(value):
        raise ValueError(_TOO_DEEP)
    return value


def _has_more_values(text: str, limit: int) -> bool:
    """Count the values without parsing, by counting the commas and opening brackets that are outside strings."""
    count, is_in_string, escape = 0, False, ""
    for piece in pieces.cut(text):
        plain = (escape + piece).replace("\\\\", "").replace('\\"', "")
        parts, escape = plain.split('"'), "\\" if plain.endswith("\\") else ""
        count += sum(map("".join(parts[is_in_string::2]).count, ",[{"))
        is_in_string ^= len(parts) % 2 == 0
    return count > limit


def _decode(text: str) -> Any:
    if len(text) > LARGE_CHARS:
        return json_pieces.Reader(text, _decoder, _decode).read()
    try:
        return _quick_decoder.decode(text)
    except ValueError:
        return _decoder.decode(text)


def reread(source: str | bytes) -> Any:
    """Parse JSON that this server wrote. It may be nested more deeply than `loads` allows."""
    text = source if isinstance(source, str) else source.decode()
    if len(text) > LARGE_CHARS:
        return json_pieces.Reader(text, _trusting_decoder, _trusting_decoder.decode).read()
    return _trusting_decoder.decode(text)


def any_json_or_text(text: str) -> Any:
    """Like `json_or_text`, but also parses a number, a string, `true`, `false` or `null`."""
    try:
        return loads(text)
    except ValueError:
        return text


def json_or_text(text: str, most_values: int | None = None) -> Any:
    """Parses the text if it is a JSON object or array. Many systems send JSON labelled as plain text or HTML."""
    try:
        return loads(text, most_values) if text.lstrip().startswith(("{", "[")) else text
    except ValueError:
        return text


def encode(value: Any) -> bytes:
    """Compact UTF-8 JSON. Unlike `encode_checked`, it writes NaN as null, a date as text and a set as a list."""
    try:
        return _this_thread.encode(value)
    except (TypeError, ValueError):
        return _encode_refused(value)


def encode_in_pieces(value: Any) -> bytes:
    """Like `encode`, for a thread. Other threads get their turns meanwhile."""
    return json_pieces.write(value, _encode_piece)


def always_encode_in_pieces() -> None:
    """From now on, `encode` does so in this thread."""
    _this_thread.encode = encode_in_pieces


def _encode_piece(value: Any) -> bytes:
    try:
        return _quick_encoder.encode(value)
    except (TypeError, ValueError):
        return _encode_refused(value)


def _encode_refused(value: Any) -> bytes:
    plain = msgspec.to_builtins(value, enc_hook=_marked) if isinstance(value, msgspec.Struct) else value
    return exactly(_encoder.encode, plain).encode(errors="backslashreplace")


def exactly(write: Callable[[Any], str], value: Any) -> str:
    """Write the value with another JSON writer, such as `json.dumps`, and keep every digit of its long decimals."""
    text = write(with_long_decimals(value, _marked))
    return _MARKED.sub(r"\1", text) if _MARK in text else text


def _marked(value: Any) -> Any:
    return _MARK + value.text if isinstance(value, LongDecimal) else _encodable(value)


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
