"""The content of files that people bring."""

import re

from charset_normalizer import from_bytes

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

ENCODING_HELP = "Any name that Python knows, such as big5. Not needed for UTF-8, UTF-16 and GBK."
_CHINESE_WORD = re.compile(r"[^\0-\x7f]{2}")
_OPENING_FENCE = re.compile(r"\s*(?:[^\n]*[:：]\s*\n)?```[\w -]*(?=\n)")


class Executable(bytes):
    """The content of a file that has the executable bit."""


def with_mode(content: bytes, executable: bool) -> bytes:
    return Executable(content) if executable else content


def decoded(content: bytes, encoding: str = "") -> str:
    """The one place where a user's bytes become text. A stated `encoding` is taken at its word."""
    try:
        text = content.decode(encoding) if encoding else _recognised(content)
    except UnicodeError:
        raise Invalid(Text("The file is not {encoding} text.", encoding=encoding)) from None
    except (LookupError, ValueError):
        raise Invalid.about("encoding", Text("No encoding is called {name}.", name=encoding)) from None
    if text is None or "\0" in text.partition("\n")[0]:
        raise Invalid(Text("The file is not UTF-8, UTF-16 or GBK text. Save it as UTF-8, or state its encoding."))
    return text.removeprefix("\ufeff")


def _recognised(content: bytes) -> str | None:
    """Valid UTF-8 is taken as it is, because the library reads some of it, such as "àà", as Chinese."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        match = from_bytes(content, cp_isolation=["utf_16", "gb18030"]).best()
        # Windows' Western text passes for GBK with a stray character here and there, as in "don抰".
        return str(match) if match and (match.bom or _CHINESE_WORD.search(str(match))) else None


def text_of(content: bytes, encoding: str = "") -> str:
    """Text to be parsed: lines end in a line feed alone, and the end-of-file mark of DOS is gone."""
    return re.sub(r"\r+\n|\r", "\n", decoded(content, encoding)).rstrip("\x1a")


def unfenced(text: str) -> str:
    """Data that a chat model wrote arrives in a Markdown code fence. Its lines keep their numbers."""
    opening = _OPENING_FENCE.match(text)
    if not opening:
        return text
    rest = text[opening.end() :]
    return "\n" * opening[0].count("\n") + (rest.rpartition("\n```")[0] or rest.rstrip().removesuffix("```"))
