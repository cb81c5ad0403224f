"""Finds values that are known to be secret wherever a text repeats them, however it escapes them."""

import html
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

MASK = "***"
WITHHELD = "[withheld: too large to search for sensitive values]"

# Work is counted in characters compared by `str.find`, which manages about one a nanosecond.
BUDGET = 200_000_000
_COST_OF_A_FIND = 40
_COST_OF_A_PYTHON_STEP = 100

_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_.~-]*")
_BACKSLASH_ESCAPE = re.compile(r"""\\u([0-9a-fA-F]{4})|\\(["'/\\nrt])""")
_WORD = re.compile(r"\w", re.ASCII)
_NESTED_ESCAPES = 3


class KnownValues:
    """The values to search for. Those too short to tell from ordinary text are left out."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = frozenset(value for value in values if len(value) >= (3 if value.isascii() else 2))
        self.may_be_escaped = not all(map(_NEVER_ESCAPED.fullmatch, self.values))
        self.lengths_by_start: dict[str, set[int]] = {}
        for value in self.values:
            self.lengths_by_start.setdefault(value[:2], set()).add(len(value))


class Search:
    """Hides known values in the strings of one value or text. Once its `BUDGET` is spent, it withholds the rest."""

    def __init__(self, known: KnownValues) -> None:
        self._known, self._left = known, BUDGET

    def hide(self, text: str) -> str:
        """Returns the same object if nothing was found. If a value was escaped, the text comes back unescaped."""
        if text in self._known.values:
            return MASK
        hidden = self._without_values(text)
        if self._known.may_be_escaped:
            for reading in _unescaped(hidden):
                if (masked := self._without_values(reading)) is not reading:
                    return self.hide(masked) if self._left >= 0 else masked
        return hidden

    def _without_values(self, text: str) -> str:
        spans = sorted(span for span in self._places(text) if _stands_alone(text, *span))
        if self._left < 0:
            return WITHHELD
        pieces, position = [], 0
        for start, end in spans:
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]]) if pieces else text

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the values occur. It searches for each in turn, or walks the text once if that is cheaper."""
        values = self._known.values
        each_in_turn, one_walk = len(values) * (len(text) + _COST_OF_A_FIND), len(text) * _COST_OF_A_PYTHON_STEP
        self._left -= min(each_in_turn, one_walk)
        if self._left < 0:
            return
        if each_in_turn <= one_walk:
            for value in values:
                start = text.find(value)
                while start >= 0 and self._spend(_COST_OF_A_PYTHON_STEP):
                    yield start, start + len(value)
                    start = text.find(value, start + len(value))
            return
        for start in range(len(text)):
            for length in self._known.lengths_by_start.get(text[start : start + 2], ()):
                if not self._spend(_COST_OF_A_PYTHON_STEP + length):
                    return
                if (found := text[start : start + length]) in values:
                    yield start, start + len(found)

    def _spend(self, cost: int) -> bool:
        self._left -= cost
        return self._left >= 0


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A short value, such as a card's 123, is not masked inside the order number A12345."""
    if end - start >= 8 or not text[start:end].isascii():
        return True
    return not (_WORD.match(text, end) or (start and _WORD.match(text, start - 1)))


def _unescaped(text: str) -> Iterator[str]:
    """The text as it reads after each layer of JSON, HTML or URL escapes is taken off."""
    for _ in range(_NESTED_ESCAPES):
        before = text
        for mark, undo in (("\\", _without_backslashes), ("&", html.unescape), ("%", unquote)):
            if mark == "%" and "+" in text:  # In a query string, + stands for a space.
                yield unquote(text.replace("+", " "))
            if mark in text and (reading := undo(text)) != text:
                yield (text := reading)
        if text is before:
            return


def _without_backslashes(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else {"n": "\n", "r": "\r", "t": "\t"}.get(escape[2], escape[2])

    # The round trip through UTF-16 joins the two escapes that spell an emoji.
    return _BACKSLASH_ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
