"""The indexes in memory: one for each agent, kept up with its skills and its history."""

import logging
import threading
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

import numpy as np
from django.conf import settings
from django.db import DatabaseError, connection

from agents_app.ranker.embedder import Embedder
from agents_app.ranker.history import History, read_history
from agents_app.ranker.questions import Confusable, ModelStatus, Pairs, Question, Rank, Ranking, Reasons
from skills_app.routing.documents import Document
from skills_app.routing.index import Index, Scores
from skills_app.routing.passages import Entry, Floats, Integers, Passage, entry_of
from skills_app.routing.words import shared_words

log = logging.getLogger(__name__)

MAX_ROWS = 200_000  # Over all indexes. Past it, those unused for longest are dropped.
MAX_WITHOUT_AGENT = 4
FEW_TEXTS, FEW_TEXTS_WAIT_S = 100, 1
PATIENCE_S = 240
REFRESH_S = 2


class Catalogue:
    """A list of documents. Agents that have the same skills share it, and its index until they have a history."""

    def __init__(self, documents: Sequence[Document], embedder: Embedder) -> None:
        self.entries = [entry_of(document) for document in documents]
        passages = (passage for entry in self.entries for passage in (*entry.views, *entry.examples))
        self.job = embedder.start(passages, stored=True)
        self.indexes: WeakValueDictionary[bool, Index] = WeakValueDictionary()

    def index(self, history: History, bare: Floats | None) -> Index:
        if history:
            return Index([_with_history(entry, history, bare is not None) for entry in self.entries], bare)
        hybrid = bare is not None
        return self.indexes.get(hybrid) or self.indexes.setdefault(hybrid, Index(self.entries, bare))


class Shelf:
    """One agent's index."""

    def __init__(self, catalogue: Catalogue, history: History) -> None:
        self.catalogue, self.history = catalogue, history
        self._index: Index | None = None
        self._building = threading.Lock()

    def index(self, bare: Floats | None) -> Index:
        """Turns hybrid as soon as every skill is embedded."""
        bare = None if self.catalogue.job.left else bare
        with self._building:
            if self._index is None or (bare is not None and not self._index.meaning):
                self._index = self.catalogue.index(self.history, bare)
            return self._index


class Shelves:
    def __init__(self) -> None:
        self._embedder = Embedder(settings.EMBEDDINGS)
        self._catalogues: WeakValueDictionary[bytes, Catalogue] = WeakValueDictionary()
        self._shelves: dict[str | bytes, Shelf] = {}  # By agent, or by key for nobody's; the latest used last.
        self._lock = threading.Lock()
        self._unembedded: set[str] = set()  # Agents whose index left out messages that had no vector yet.
        threading.Thread(target=self._keep_learning, daemon=True).start()

    def answer(self, question: Question | None) -> ModelStatus | Ranking | Pairs | None:
        """None asks for the documents."""
        if question is None:
            return self._embedder.status()
        shelf = self._shelf(question)
        if shelf is None:
            return None
        job = shelf.catalogue.job
        if isinstance(question, Rank) and question.patient:
            self._embedder.wait(job, PATIENCE_S, for_model=True)
        elif len(job.left) <= FEW_TEXTS:
            self._embedder.wait(job, FEW_TEXTS_WAIT_S)
        index = shelf.index(self._embedder.bare)
        if isinstance(question, Confusable):
            return Pairs("hybrid" if index.meaning else "keyword", index.neighbours[: question.limit])
        assert isinstance(question, Rank)
        return self._rank(question, index, shelf.catalogue.entries)

    def _rank(self, question: Rank, index: Index, entries: Sequence[Entry]) -> Ranking:
        message = Passage(question.message)
        if index.meaning and message.text:
            self._embedder.embed_message(message)
        offered = np.delete(np.arange(len(entries)), question.hidden) if question.hidden else np.arange(len(entries))
        scores = index.score(message, offered)
        order = np.argsort(-scores.final, kind="stable")
        rows = offered[order]
        places = np.flatnonzero(np.isin(rows, question.explain)).tolist() if question.explain else []
        return Ranking(
            ranker="keyword" if scores.cosine is None else "hybrid",
            rows=array("i", rows.astype(np.intc).tobytes()),
            matches=int(np.count_nonzero(scores.final)) if scores.cosine is None else len(rows),
            reasons={
                int(rows[place]): _reasons(message, index, entries, scores, rows, order, place) for place in places
            },
        )

    def _shelf(self, question: Question) -> Shelf | None:
        catalogue = self._catalogues.get(question.key)
        if catalogue is None:
            if question.documents is None:
                return None
            catalogue = self._catalogues.setdefault(question.key, Catalogue(question.documents, self._embedder))
        slot = question.agent or question.key
        with self._lock:
            shelf = self._shelves.pop(slot, None)
            if shelf is None or shelf.catalogue is not catalogue:
                shelf = Shelf(catalogue, shelf.history if shelf else {})
                self._make_room()
            self._shelves[slot] = shelf
        return shelf

    def _make_room(self) -> None:
        for slot in [slot for slot in self._shelves if isinstance(slot, bytes)][:-MAX_WITHOUT_AGENT]:
            del self._shelves[slot]
        while sum(len(shelf.catalogue.entries) for shelf in self._shelves.values()) > MAX_ROWS:
            del self._shelves[next(iter(self._shelves))]

    def _keep_learning(self) -> None:
        """Rests four times as long as it works, so that learning takes a fifth of one core at most."""
        while True:
            started = time.monotonic()
            with self._lock:
                agents = [slot for slot in self._shelves if isinstance(slot, str)]
            for agent in agents:
                try:
                    with suppress(DatabaseError):
                        self._learn(agent)
                except Exception:
                    log.exception("Could not learn from the calls of %s.", agent)
                connection.close()
            time.sleep(max(REFRESH_S, 4 * (time.monotonic() - started)))

    def _learn(self, agent: str) -> None:
        """The new index is built here and then swapped in, so that no question waits for it."""
        history = read_history(agent)
        job = self._embedder.start((message for messages in history.values() for message in messages), stored=False)
        self._embedder.wait(job, PATIENCE_S)
        shelf = self._shelves.get(agent)
        if shelf is None or (history == shelf.history and (job.left or agent not in self._unembedded)):
            return
        (self._unembedded.add if job.left else self._unembedded.discard)(agent)
        learned = Shelf(shelf.catalogue, history)
        learned.index(self._embedder.bare)
        with self._lock:
            if current := self._shelves.get(agent):
                self._shelves[agent] = learned if current is shelf else Shelf(current.catalogue, history)


def _with_history(entry: Entry, history: History, embedded: bool) -> Entry:
    learned = [one for one in history.get(entry.skill, ()) if not embedded or one.vector is not None]
    learned.sort(key=lambda message: message.text)
    return entry._replace(examples=list(dict.fromkeys([*entry.examples, *learned]))) if learned else entry


def _reasons(
    message: Passage,
    index: Index,
    entries: Sequence[Entry],
    scores: Scores,
    rows: Integers,
    order: Integers,
    place: int,
) -> Reasons:
    row, at = int(rows[place]), order[place]
    examples = len(entries[row].examples)
    ahead = np.count_nonzero(scores.own > scores.own[at]) + np.count_nonzero(scores.own[:at] == scores.own[at])
    return Reasons(
        score=round(float(scores.final[at]), 2),
        words=shared_words(message.text, entries[row].views[-1].text)[:8],
        similarity=None if scores.cosine is None else round(float(scores.cosine[at]), 3),
        examples=examples,
        learned=int(index.counts[row]) - examples,
        moved=int(ahead) - place if index.counts[row] else 0,
    )
