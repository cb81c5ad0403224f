"""Ranks skills for a message, by words and by meaning.

Every skill first gets a place from its own text. Examples and past messages then reorder only the skills
that have some, among the places which those skills already hold, and the best of them may also move up.
So a skill without examples drops one place at most, however much the others have been used.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skills_app.routing.keywords import Keywords
from skills_app.routing.passages import Entry, Floats, Integers, Passage

# A request for nothing in particular. What a message shares with it says nothing about the skill it needs.
BARE_REQUEST = "Can you help me find some information, please? 请帮我查一下"

# Scores are in standard deviations of the cosine across skills. One setting serves every language and size.
VIEW_WEIGHTS = (0.6, 1.0, 1.0)  # The name, the description, and everything with the parameters.
KEYWORD_WEIGHT, KEYWORD_FLOOR = 4.0, 25.0
COMMON_TERM_DAMPING = 5.0
POPULARITY_WEIGHT = 0.5
PROMOTION_MARGIN = 1.0
# What messages have in common is believed only once well over this many skills have examples.
PRIOR_SKILLS = 10


class Scores(NamedTuple):
    """One value for each skill that was offered."""

    final: Floats
    own: Floats  # From the skill's own text alone.
    cosine: Floats | None


class Index:
    """With `bare`, the embedded BARE_REQUEST, every passage must have its vector; without, only words count."""

    def __init__(self, entries: Sequence[Entry], bare: Floats | None = None) -> None:
        self.entries = entries
        self.counts = np.array([len(entry.examples) for entry in entries])
        self.taught = np.flatnonzero(self.counts)
        own = [_terms(entry.views) for entry in entries]
        told = [_terms(entry.examples) for entry in entries]
        self.own_words = Keywords(own)
        self.example_words = Keywords([told[row] for row in self.taught])
        self.all_words = self.own_words
        if len(self.taught):
            self.all_words = Keywords([np.concatenate(pair) for pair in zip(own, told, strict=True)])
        self.meaning = None if bare is None else _Meaning(entries, self.taught, bare)

    def score(self, message: Passage, offered: Integers) -> Scores:
        """Scores the `offered` rows. Meaning counts when both the index and the message have vectors."""
        terms = np.unique(message.terms)
        own = _saturate(self.own_words.search(terms, np.ones(len(terms), np.float32))[offered])
        meaning, vector, cosine = self.meaning, message.vector, None
        if meaning and vector is not None:
            cosine = (meaning.own @ vector)[offered]
            own += _standardise(cosine - meaning.own_offset[offered])
        taught = np.flatnonzero(self.counts[offered])
        if not len(taught):
            return Scores(own, own, cosine)
        common = self.example_words.holders(terms) / (len(self.taught) + PRIOR_SKILLS)
        importance = 1 / (1 + COMMON_TERM_DAMPING * common)
        informed = _saturate(self.all_words.search(terms, importance)[offered])
        if meaning and vector is not None:
            informed += _standardise((meaning.informed @ vector - meaning.informed_offset)[offered])
        informed += POPULARITY_WEIGHT * np.log1p(self.counts[offered]) * (informed > 0)
        return Scores(_reorder(own, informed, taught, 0 if cosine is None else PROMOTION_MARGIN), own, cosine)

    @cached_property
    def neighbours(self) -> list[tuple[float, int, int]]:
        """Each row with its nearest other row and their cosine, the closest pairs first."""
        vectors = self.meaning.own if self.meaning else _unit(self.own_words.sketches())
        pairs: dict[tuple[int, int], float] = {}
        for start in range(0, len(vectors), 512):
            cosines = vectors[start : start + 512] @ vectors.T
            np.fill_diagonal(cosines[:, start:], -1)
            for row, other in enumerate(cosines.argmax(axis=1).tolist(), start):
                pairs[min(row, other), max(row, other)] = float(cosines[row - start, other])
        return sorted(((cosine, *pair) for pair, cosine in pairs.items() if cosine > 0), reverse=True)


class _Meaning:
    """Each skill as two vectors: from its own text, and informed by its examples.

    Offsets take a share of the typical message out of every message, without touching the message's vector.
    """

    def __init__(self, entries: Sequence[Entry], taught: Integers, bare: Floats) -> None:
        views = (_vectors(entry.views[view] for entry in entries) for view in range(len(VIEW_WEIGHTS)))
        self.own = _unit(np.asarray(sum(weight * view for weight, view in zip(VIEW_WEIGHTS, views, strict=True))))
        means = [_vectors(entries[row].examples).mean(axis=0) for row in taught]
        typical = (sum(means) + PRIOR_SKILLS * 0.5 * bare) / (len(means) + PRIOR_SKILLS)
        self.own_offset = 0.4 * (self.own @ typical)
        self.informed = self.own
        if means:
            informed = _unit(self.own - 0.5 * self.own.mean(axis=0))
            informed[taught] += (np.array(means) - typical) * np.sqrt([[len(entries[row].examples)] for row in taught])
            self.informed = _unit(informed)
        self.informed_offset = 0.7 * (self.informed @ typical)


def _reorder(own: Floats, informed: Floats, taught: Integers, margin: float) -> Floats:
    order = taught[np.argsort(-informed[taught], kind="stable")]
    final = own.copy()
    # The small share of `informed` orders the places that tie, such as those where no word matched.
    final[order] = np.sort(own[taught])[::-1] + 1e-6 * np.maximum(informed[order], 0)
    final[order[0]] = max(final[order[0]], informed[order[0]] - margin)
    return final


def _saturate(scores: Floats) -> Floats:
    """Scaled by the best score, with a floor so that one chance word does not count as a full match."""
    return np.asarray(KEYWORD_WEIGHT * scores / (scores.max() + KEYWORD_FLOOR))


def _standardise(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-6))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9), np.float32)


def _vectors(passages: Iterable[Passage]) -> Floats:
    return np.array([passage.vector for passage in passages], np.float32)


def _terms(passages: Iterable[Passage]) -> Integers:
    return np.concatenate([np.zeros(0, np.uint32), *(passage.terms for passage in passages)])
