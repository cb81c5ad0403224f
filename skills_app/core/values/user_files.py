"""The content of files that people bring."""

import math
import re

from charset_normalizer import from_bytes

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

ENCODING_HELP = "Any name that Python knows, such as big5. Not needed for UTF-8, UTF-16 and GBK."
_CHINESE_WORD = re.compile(r"[^\0-\x7f]{2}")
_COMMON_RANGES = (
    ("gb2312", b"\xa1", b"\xa4"),  # Punctuation and symbols
    ("gb2312", b"\xa9", b"\xaa"),  # Box drawing
    ("gb2312", b"\xb0", b"\xd8"),  # Everyday simplified characters
    ("big5", b"\xa4\x40", b"\xc6\x7e"),  # Everyday traditional ones
)
_MIN_COMMON_SHARE = 0.75
# Korean comes out as everyday characters, but only as the half of them that lies below this code.
_HANGUL_END = b"\xc9"
_ENOUGH_TO_TELL_KOREAN = 10
# A file that was converted twice has several carriage returns before each line feed.
_WINDOWS_LINE_END = re.compile(r"(?<!\r)\r++\n")
_OPENING_FENCE = re.compile(r"\s*+(?:[^\n]*[:：]\s*\n)?```[\w -]*(?=\n)")


class Executable(bytes):
    """The content of a file that has the executable bit."""


def with_mode(content: bytes, executable: bool) -> bytes:
    return Executable(content) if executable else content


def decoded(content: bytes, encoding: str = "") -> str:
    """Turn a user's file into text.

    A stated `encoding` is trusted, and otherwise UTF-8, UTF-16 or GBK is recognised.
    """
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
    """The text, or None if its encoding is not clear.

    UTF-8 is tried without the library, because the library reads some valid UTF-8, such as "àà", as Chinese.
    """
    try:
        return content.decode()
    except UnicodeDecodeError:
        # The library's own plausibility test is switched off, because it refuses some Chinese and accepts most Korean.
        match = from_bytes(content, cp_isolation=["utf_16", "gb18030"], threshold=math.inf).best()
        return str(match) if match and (match.bom or _reads_as_chinese(str(match))) else None


def _reads_as_chinese(text: str) -> bool:
    """Whether text that was decoded as GBK really is Chinese.

    Most other encodings are also valid GBK, but they come out as rare or lone characters, as in "don抰".
    """
    characters = {character for character in set(text) if not character.isascii()}
    letters = [character.encode("gb18030") for character in characters if character.isalpha()]
    if len(letters) >= _ENOUGH_TO_TELL_KOREAN and max(letters) < _HANGUL_END:
        return False
    common = sum(map(_is_common, characters))
    return common >= _MIN_COMMON_SHARE * len(characters) and bool(_CHINESE_WORD.search(text))


def _is_common(character: str) -> bool:
    return any(first <= character.encode(standard, "ignore") <= last for standard, first, last in _COMMON_RANGES)


def text_of(content: bytes, encoding: str = "") -> str:
    """Like `decoded`, for text that will be parsed. Every line ends in a line feed, and DOS's end mark is removed."""
    return _WINDOWS_LINE_END.sub("\n", decoded(content, encoding)).replace("\r", "\n").rstrip("\x1a")


def unfenced(text: str) -> str:
    """Remove the Markdown code fence around data that was copied from a chat model. Line numbers stay the same."""
    opening = _OPENING_FENCE.match(text)
    if not opening:
        return text
    rest = text[opening.end() :]
    return "\n" * opening[0].count("\n") + (rest.rpartition("\n```")[0] or rest.rstrip().removesuffix("```"))
