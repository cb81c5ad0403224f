"""Texts with their search terms and vectors, each worked out once however many indexes hold the text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from skills_app.routing.documents import Document
from skills_app.routing.words import terms

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]


def term_ids(found: Iterable[str]) -> Integers:
    """Hashes stand in for terms, so that no vocabulary outlives the messages that it came from."""
    return np.fromiter((crc32(term.encode()) for term in found), np.uint32)


class Passage:
    __slots__ = ("__weakref__", "terms", "text", "vector")

    def __init__(self, text: str) -> None:
        self.text = text
        self.terms = term_ids(terms(text))
        self.vector: Floats | None = None


_in_use: WeakValueDictionary[str, Passage] = WeakValueDictionary()


def passage(text: str) -> Passage:
    return _in_use.get(text) or _in_use.setdefault(text, Passage(text))


class Entry(NamedTuple):
    """One version of a skill in an index."""

    skill: str
    views: tuple[Passage, Passage, Passage]
    examples: Sequence[Passage]


def entry_of(document: Document) -> Entry:
    views = passage(document.name), passage(document.description), passage(document.whole)
    return Entry(document.skill, views, [passage(example) for example in document.examples])
