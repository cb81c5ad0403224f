"""Keyword search with BM25, the usual formula of search engines. Terms are stored as hashes."""

from collections.abc import Sequence

import numpy as np

from agents_app.routing.index.passages import Floats, Integers

K1, B = 1.5, 0.6
SKETCH_SIZE = 512


class Keywords:
    """For each term, the documents that hold it and its weight in each, so that a search only has to add weights."""

    def __init__(self, documents: Sequence[Integers]) -> None:
        self.size = len(documents)
        lengths = np.array([len(document) for document in documents], np.int64)
        every_term = np.concatenate([np.zeros(0, np.uint32), *documents]).astype(np.uint64)
        rows = np.repeat(np.arange(self.size, dtype=np.uint64), lengths)
        # One number for each term and document, so that one sort groups them by term.
        pairs, counts = np.unique(every_term << np.uint64(32) | rows, return_counts=True)
        self.rows = pairs.astype(np.int32)
        self.terms, self.starts, self.frequency = np.unique(
            (pairs >> np.uint64(32)).astype(np.uint32), return_index=True, return_counts=True
        )
        rarity = np.log1p((self.size - self.frequency + 0.5) / (self.frequency + 0.5))
        length = lengths[self.rows] * self.size / max(lengths.sum(), 1)
        weights = np.repeat(rarity, self.frequency) * counts * (K1 + 1) / (counts + K1 * (1 - B + B * length))
        self.weights = weights.astype(np.float32)

    def search(self, terms: Integers, importance: Floats) -> Floats:
        """Each document's score. `importance` has one factor for each term."""
        scores = np.zeros(self.size, np.float32)
        known, places = self._find(terms)
        for start, count, factor in zip(self.starts[places], self.frequency[places], importance[known], strict=True):
            scores[self.rows[start : start + count]] += factor * self.weights[start : start + count]
        return scores

    def document_counts(self, terms: Integers) -> Floats:
        """How many documents hold each term."""
        counts = np.zeros(len(terms), np.float32)
        known, places = self._find(terms)
        counts[known] = self.frequency[places]
        return counts

    def sketches(self) -> Floats:
        """One short vector for each document. Documents with similar words get similar vectors."""
        terms = np.repeat(self.terms, self.frequency)
        sketches = np.zeros((self.size, SKETCH_SIZE), np.float32)
        np.add.at(sketches, (self.rows, terms % SKETCH_SIZE), np.where(terms >> 31, self.weights, -self.weights))
        return sketches

    def _find(self, terms: Integers) -> tuple[Integers, Integers]:
        """Which of these terms are indexed, and where."""
        places = np.searchsorted(self.terms, terms)
        inside = np.flatnonzero(places < len(self.terms))
        known = inside[self.terms[places[inside]] == terms[inside]]
        return known, places[known]
