"""Reads the body of an HTTP answer by what it is. Its content type is only a hint, since servers often mislabel."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from skills_app.core.calls.files import File, new_file
from skills_app.core.values import jsontext

_TEXTUAL = re.compile(r"^$|^text/|json|xml$|yaml|csv|javascript|urlencoded")
_RECORDS = re.compile(r"nd-?json|jsonl|json-?(lines|seq)|stream\+json|ldjson")
# PDF, PNG, GIF, JPEG, zip and gzip. A small file of these kinds may happen to be valid text.
_SIGNATURES = (b"%PDF-", b"\x89PNG", b"GIF87a", b"GIF89a", b"\xff\xd8\xff", b"PK\x03\x04", b"\x1f\x8b")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c\x1d\x1f]")
_SAMPLE = 4096
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    # XML in UTF-16 may have no mark. Its declaration then shows the byte order.
    **{"<?xml".encode(encoding): encoding for encoding in ("utf-16-le", "utf-16-be")},
}
_DECLARATION = re.compile(rb"""(?:<\?xml[^<>]*encoding\s*=|<meta[^<>]*charset\s*=|^@charset)\s*["']?([\w:.-]+)""", re.I)
_WESTERN = "cp1252"
# Servers often name an encoding and send a later one that extends it. Browsers read the later one, and so do we.
_EXTENDED = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso8859-1": _WESTERN,
    "ascii": _WESTERN,
}
_ALIASES = {"windows-31j": "cp932", "windows-874": "cp874", "windows-949": "cp949", "gb_2312-80": "gbk"}
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


class Body(Struct):
    value: Any
    text: str
    """The body as text, for the log."""
    note: str = ""
    """A warning for the model, if some characters could not be decoded."""
    problem: str = ""
    """If the body is broken JSON, this says what is wrong, and `value` is the text."""
    file: File | None = None
    """Set if the body is not text. `value` is then a description of this file."""


def read_body(content: bytes, content_type: str, charset: str, name: Callable[[], str] = str) -> Body:
    """Read a body as JSON, text or a file. `name` gives a file's name, and is called only if the body is a file."""
    if not content:
        return Body(None, "")
    text, note = ("", "") if (is_file := content.startswith(_SIGNATURES)) else _decode(content, charset)
    if is_file or not _is_text(text, bool(note), content_type):
        file = new_file(content, content_type, name())
        note = "The answer is a binary file, or text in an unknown encoding." if file.type.startswith("text/") else ""
        return Body(file.described(), jsontext.dumps(file.described()), note, file=file)
    try:
        return Body(_parse(text, content_type), text, note)
    except ValueError as error:
        return Body(text, text, note, str(error))


def _decode(content: bytes, charset: str) -> tuple[str, str]:
    """The text in the first of its possible encodings that fits, and a note if none does."""
    encodings = _encodings(content, charset)
    for encoding in encodings:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), ""
        except UnicodeError:
            continue
    note = f"Some bytes of the answer are not valid {encodings[0]}, and are shown as \ufffd."
    return content.decode(encodings[0], "replace").removeprefix("\ufeff"), note


def _encodings(content: bytes, charset: str) -> list[str]:
    if content[0] in b"\xef\xff\xfe\0<":
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if content.startswith(mark):
                return [encoding]
    named = list(_python_name(charset)) if charset else []
    if named in (["utf-16"], ["utf-32"]):  # There is no mark, but the high bytes of ASCII characters are zero.
        sample = content[:_SAMPLE]
        big_endian = sample[::4].count(0) > sample[3::4].count(0)
        named = [named[0] + ("-be" if big_endian else "-le")]
    if content[0] not in b"{[" and (declared := _DECLARATION.search(content, 0, _SAMPLE)):
        # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        named += [name for name in _python_name(declared[1].decode()) if not name.startswith("utf-")]
    if _WESTERN not in named:
        return [*named, "utf-8"]
    # Many servers say Latin-1 by default, and any bytes fit it, so it is tried last.
    return [*(name for name in named if name != _WESTERN), "utf-8", _WESTERN, "latin-1"]


def _python_name(label: str) -> Iterator[str]:
    """Python's name for this encoding, if it has one."""
    label = label.lower().removeprefix("x-")
    with suppress(LookupError, ValueError):
        name = codecs.lookup(_ALIASES.get(label, label)).name
        "a".encode(name)  # Refuses codecs such as zlib, which are not for text.
        if name not in _NOT_CHARSETS:
            yield _EXTENDED.get(name, name)


def _is_text(text: str, damaged: bool, content_type: str) -> bool:
    """What is labelled as text may have a few stray bytes. Anything else must have none."""
    if not damaged and content_type.endswith("json") and text.startswith(('{"', "[{")):
        return True
    sample = text[:_SAMPLE]
    controls = len(_CONTROL.findall(sample))
    if not _TEXTUAL.search(content_type):
        return not (controls or damaged)
    if damaged:
        return not controls and (sample.count("\ufffd") < len(sample) / 3 or sample.startswith(('{"', "[{")))
    return controls <= max(len(sample) // 50, min(2, len(sample) // 3))


def _parse(text: str, content_type: str) -> Any:
    if "json" not in content_type:
        return jsontext.json_or_text(text)
    if content_type != "application/json" and _RECORDS.search(content_type):
        with suppress(ValueError):
            return _records(text)
    try:
        return jsontext.loads(text)
    except ValueError:
        if not text.lstrip().startswith(("{", "[", "\x1e")):
            return text
        with suppress(ValueError):
            return _records(text)
        raise


def _records(text: str) -> list[Any]:
    """NDJSON has a value on each line. RFC 7464 puts a record separator before each instead."""
    return [jsontext.loads(record) for record in text.split("\x1e" if text[:1] == "\x1e" else "\n") if record.strip()]
