"""A passage is a text with its search terms and its vector. Indexes that hold the same text share one passage."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from agents_app.routing.index.documents import Document
from skills_app.core.values.words import terms

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]


def term_ids(found: Iterable[str]) -> Integers:
    """The terms as hashes. No list of words is kept, so nothing remains of a message once it is erased."""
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
    texts: tuple[Passage, Passage, Passage]  # The document's name, description and whole text.
    examples: Sequence[Passage]


def entry_of(document: Document) -> Entry:
    texts = passage(document.name), passage(document.description), passage(document.whole)
    return Entry(document.skill, texts, [passage(example) for example in document.examples])
