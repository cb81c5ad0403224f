"""Ranks skills for a message, by words and by meaning.

Every skill is first ranked by its own text. The skills that have examples or past messages then swap places
with each other according to those, and the best of them may also move up. So a new skill, which has no examples,
drops one place at most, however much the others have been used.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agents_app.routing.index.keywords import Keywords
from agents_app.routing.index.passages import Entry, Floats, Integers, Passage

# A message that asks for nothing in particular. Whatever a real message has in common with it is discounted.
BASELINE_MESSAGE = "Can you help me find some information, please? 请帮我查一下"

# A score is measured in standard deviations of the cosine across skills. That lets the same weights serve every
# language and any number of skills.
TEXT_WEIGHTS = (0.6, 1.0, 1.0)  # The name, the description, and everything with the parameters.
KEYWORD_WEIGHT, KEYWORD_FLOOR = 4.0, 25.0
COMMON_TERM_DAMPING = 5.0  # How much less a word counts when many skills' examples have it.
POPULARITY_WEIGHT = 0.5  # How much a skill gains from having many examples.
PROMOTION_MARGIN = 1.0  # The lead that a skill needs from its examples to pass skills that have none.
# The typical message is a mix of the baseline message and the average of all examples. The two count equally when this
# many skills have examples.
PRIOR_SKILLS = 10


class Scores(NamedTuple):
    """One value for each skill that was offered."""

    final: Floats  # With examples and past messages.
    own: Floats  # From the skill's own text alone.
    cosine: Floats | None  # None when only keywords were used.


class Index:
    """Scores by keywords, and also by meaning if it is given `baseline`, the vector of BASELINE_MESSAGE.

    In that case every passage must already have its vector.
    """

    def __init__(self, entries: Sequence[Entry], baseline: Floats | None = None) -> None:
        self.entries = entries
        self.example_counts = np.array([len(entry.examples) for entry in entries])
        self.with_examples = np.flatnonzero(self.example_counts)
        own = [_terms(entry.texts) for entry in entries]
        examples = [_terms(entry.examples) for entry in entries]
        self.own_words = Keywords(own)
        self.example_words = Keywords([examples[row] for row in self.with_examples])
        self.all_words = self.own_words
        if len(self.with_examples):
            self.all_words = Keywords([np.concatenate(pair) for pair in zip(own, examples, strict=True)])
        self.meaning = None if baseline is None else _Meaning(entries, self.with_examples, baseline)

    def score(self, message: Passage, offered: Integers) -> Scores:
        """Scores the `offered` rows. Meaning counts when both the index and the message have vectors."""
        terms = np.unique(message.terms)
        own = _scale_keywords(self.own_words.search(terms, np.ones(len(terms), np.float32))[offered])
        meaning, vector, cosine = self.meaning, message.vector, None
        if meaning and vector is not None:
            cosine = (meaning.own @ vector)[offered]
            own += _standardise(cosine - meaning.own_offset[offered])
        with_examples = np.flatnonzero(self.example_counts[offered])
        if not len(with_examples):
            return Scores(own, own, cosine)
        common = self.example_words.document_counts(terms) / (len(self.with_examples) + PRIOR_SKILLS)
        importance = 1 / (1 + COMMON_TERM_DAMPING * common)
        informed = _scale_keywords(self.all_words.search(terms, importance)[offered])
        if meaning and vector is not None:
            informed += _standardise((meaning.informed @ vector - meaning.informed_offset)[offered])
        informed += POPULARITY_WEIGHT * np.log1p(self.example_counts[offered]) * (informed > 0)
        return Scores(_reorder(own, informed, with_examples, 0 if cosine is None else PROMOTION_MARGIN), own, cosine)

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
    """Two vectors for each skill: `own`, from its own text, and `informed`, which adds its examples.

    Some skills are close to almost every message. A skill's offset is its closeness to a typical message,
    and is subtracted from its score.
    """

    def __init__(self, entries: Sequence[Entry], with_examples: Integers, baseline: Floats) -> None:
        texts = (_vectors(entry.texts[text] for entry in entries) for text in range(len(TEXT_WEIGHTS)))
        self.own = _unit(np.asarray(sum(weight * text for weight, text in zip(TEXT_WEIGHTS, texts, strict=True))))
        means = [_vectors(entries[row].examples).mean(axis=0) for row in with_examples]
        typical = (sum(means) + PRIOR_SKILLS * 0.5 * baseline) / (len(means) + PRIOR_SKILLS)
        self.own_offset = 0.4 * (self.own @ typical)
        self.informed = self.own
        if means:
            informed = _unit(self.own - 0.5 * self.own.mean(axis=0))
            informed[with_examples] += (np.array(means) - typical) * np.sqrt(
                [[len(entries[row].examples)] for row in with_examples]
            )
            self.informed = _unit(informed)
        self.informed_offset = 0.7 * (self.informed @ typical)


def _reorder(own: Floats, informed: Floats, with_examples: Integers, margin: float) -> Floats:
    """The skills with examples swap their `own` scores, so that they rank in the order of their `informed` scores."""
    order = with_examples[np.argsort(-informed[with_examples], kind="stable")]
    final = own.copy()
    # A tiny share of `informed` breaks ties, such as between skills where no word matched.
    final[order] = np.sort(own[with_examples])[::-1] + 1e-6 * np.maximum(informed[order], 0)
    final[order[0]] = max(final[order[0]], informed[order[0]] - margin)
    return final


def _scale_keywords(scores: Floats) -> Floats:
    """Keyword scores relative to the best one. The floor keeps one chance word from counting as a full match."""
    return np.asarray(KEYWORD_WEIGHT * scores / (scores.max() + KEYWORD_FLOOR))


def _standardise(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-6))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9), np.float32)


def _vectors(passages: Iterable[Passage]) -> Floats:
    return np.array([passage.vector for passage in passages], np.float32)


def _terms(passages: Iterable[Passage]) -> Integers:
    return np.concatenate([np.zeros(0, np.uint32), *(passage.terms for passage in passages)])
