"""The bytes that an argument stands for, where it is sent as a raw body or as a file."""

import base64
import re
from collections.abc import Mapping
from typing import NamedTuple

from skills_app.core.calls.files import FILE_ID, NEVER_TEXT, File, recognised
from skills_app.core.text import Text

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)?(?:;[\w-]+=[\w.-]+)*;base64,", re.ASCII)


class Upload(NamedTuple):
    content: bytes
    type: str = ""
    """The media type, if the argument itself shows it."""
    name: str = ""


def upload_of(argument: str, text: str, media_type: str, files: Mapping[str, File]) -> Upload:
    """Read the argument as the id of an earlier result's file, as a data URL, as base64, or else as plain text.

    Base64 is expected only for a media type that is never text. Raises `ValueError` with a message for the model.
    """
    if FILE_ID.fullmatch(text):
        if text not in files:
            raise ValueError(Text("{name} names a file that this user was not given, or that is gone.", name=argument))
        return Upload(files[text].content, files[text].type, files[text].name)
    if prefix := _DATA_URL.match(text):
        content = _decoded(argument, text[prefix.end() :])
        return Upload(content, prefix[1] or recognised(content))
    if is_binary(media_type) and not text.startswith("%PDF-"):  # A simple PDF can be written as text.
        return Upload(content := _decoded(argument, text), recognised(content))
    return Upload(text.encode())


def is_binary(media_types: str) -> bool:
    """Whether none of these types, which commas separate, can be written as text."""
    return all(map(NEVER_TEXT.match, media_types.split(",")))


def _decoded(argument: str, text: str) -> bytes:
    digits = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise ValueError(Text("{name} is a binary file, and must be written in base64.", name=argument)) from None
