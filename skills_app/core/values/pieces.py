"""Goes through megabytes of text a piece at a time.

Compiled code holds Python's lock until it returns, even in a thread. A small call needs that lock dozens of times, so
it would wait for one long step after another. A piece takes well under a millisecond.
"""

import base64
from collections.abc import Iterator
from typing import AnyStr

PIECE = 96 * 1024
"""In characters or bytes. It divides by 3 and by 4, so base64 can be cut there."""


def cut(text: AnyStr, overlap: int = 0) -> Iterator[AnyStr]:
    """Each piece goes on for `overlap` into the next, so that a search finds a word which lies across a cut."""
    return (text[start : start + PIECE + overlap] for start in range(0, len(text), PIECE))


def to_base64(content: bytes) -> str:
    return "".join([base64.b64encode(piece).decode() for piece in cut(content)])


def from_base64(text: str) -> bytes:
    """Only for what `to_base64` wrote, which has no line breaks."""
    return b"".join([base64.b64decode(piece) for piece in cut(text)])
