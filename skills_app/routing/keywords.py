"""BM25 over hashed terms."""

from collections.abc import Sequence

import numpy as np

from skills_app.routing.passages import Floats, Integers

K1, B = 1.5, 0.6
SKETCH_SIZE = 512


class Keywords:
    """Postings sorted by term, each with its finished weight, so that a search only adds."""

    def __init__(self, documents: Sequence[Integers]) -> None:
        self.size = len(documents)
        lengths = np.array([len(document) for document in documents], np.int64)
        every_term = np.concatenate([np.zeros(0, np.uint32), *documents]).astype(np.uint64)
        owners = np.repeat(np.arange(self.size, dtype=np.uint64), lengths)
        pairs, counts = np.unique(every_term << np.uint64(32) | owners, return_counts=True)
        self.owners = pairs.astype(np.int32)
        self.terms, self.starts, self.spread = np.unique(
            (pairs >> np.uint64(32)).astype(np.uint32), return_index=True, return_counts=True
        )
        rarity = np.log1p((self.size - self.spread + 0.5) / (self.spread + 0.5))
        length = lengths[self.owners] * self.size / max(lengths.sum(), 1)
        weights = np.repeat(rarity, self.spread) * counts * (K1 + 1) / (counts + K1 * (1 - B + B * length))
        self.weights = weights.astype(np.float32)

    def search(self, terms: Integers, importance: Floats) -> Floats:
        scores = np.zeros(self.size, np.float32)
        known, places = self._find(terms)
        for start, count, factor in zip(self.starts[places], self.spread[places], importance[known], strict=True):
            scores[self.owners[start : start + count]] += factor * self.weights[start : start + count]
        return scores

    def holders(self, terms: Integers) -> Floats:
        """How many documents hold each term."""
        counts = np.zeros(len(terms), np.float32)
        known, places = self._find(terms)
        counts[known] = self.spread[places]
        return counts

    def sketches(self) -> Floats:
        """Short vectors whose cosines approximate those of the documents' term weights."""
        terms = np.repeat(self.terms, self.spread)
        sketches = np.zeros((self.size, SKETCH_SIZE), np.float32)
        np.add.at(sketches, (self.owners, terms % SKETCH_SIZE), np.where(terms >> 31, self.weights, -self.weights))
        return sketches

    def _find(self, terms: Integers) -> tuple[Integers, Integers]:
        """Which of these terms are indexed, and where."""
        places = np.searchsorted(self.terms, terms)
        inside = np.flatnonzero(places < len(self.terms))
        known = inside[self.terms[places[inside]] == terms[inside]]
        return known, places[known]
