"""What changed between two texts, word by word, and between two definitions, field by field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, Literal, NamedTuple

# Chinese and Japanese put no spaces between words, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\s+|.", re.DOTALL)

# Matching can take quadratic time. If the two lengths multiply to more than this, the old text is simply shown as
# removed and the new text as added.
MAX_PAIRS = 1_000_000


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


class FieldChange(NamedTuple):
    field: str
    before: Any
    after: Any


def word_diff(before: str, after: str) -> list[Piece]:
    """The two texts as one list. Leaving out the added pieces gives `before`, and the removed ones `after`."""
    pieces: list[Piece] = []
    for old, new in _align(before.splitlines(keepends=True), after.splitlines(keepends=True)):
        if old == new:
            pieces.append(Piece("same", old))
        else:
            pieces += _changed_words(old, new)
    runs = groupby((piece for piece in pieces if piece.text), key=lambda piece: piece.kind)
    return [Piece(kind, "".join(piece.text for piece in run)) for kind, run in runs]


def changed_fields(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    return [
        FieldChange(field, before.get(field), after.get(field))
        for field in {**after, **before}
        if before.get(field) != after.get(field)
    ]


def _changed_words(before: str, after: str) -> Iterator[Piece]:
    stretches = _align(_WORD.findall(before), _WORD.findall(after))
    removed = added = ""
    for index, (old, new) in enumerate(stretches):
        # Two changes with only a space between them are joined, so that a new phrase shows as a single change.
        joins = old == " " and 0 < index < len(stretches) - 1
        if old != new or joins:
            removed, added = removed + old, added + new
        else:
            yield from (Piece("removed", removed), Piece("added", added), Piece("same", old))
            removed = added = ""
    yield from (Piece("removed", removed), Piece("added", added))


def _align(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, str]]:
    """Cuts both texts into corresponding parts. Each pair is an old part and the new part that took its place."""
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    head, tail = "".join(old[:start]), "".join(old[len(old) - end :])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) * len(new) > MAX_PAIRS:
        middle = [("".join(old), "".join(new))]
    else:
        # Ignoring very common tokens keeps long, repetitive texts from taking seconds.
        matcher = SequenceMatcher(None, old, new, autojunk=len(new) > 400)
        middle = [("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in matcher.get_opcodes()]
    return [pair for pair in [(head, head), *middle, (tail, tail)] if any(pair)]


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
