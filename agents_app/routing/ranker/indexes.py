"""The ranker's indexes: one for each agent, rebuilt when its skills or its past messages change."""

import logging
import threading
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

import numpy as np
from django.db import DatabaseError, connection

from agents_app.routing.index.documents import Document
from agents_app.routing.index.passages import Entry, Floats, Integers, Passage, entry_of
from agents_app.routing.index.scoring import Index, Scores
from agents_app.routing.ranker.embedder import Embedder
from agents_app.routing.ranker.history import History, read_history
from agents_app.routing.ranker.questions import Confusable, ModelStatus, Pairs, Question, Rank, Ranking, Reasons
from skills_app.core.values.words import shared_words

log = logging.getLogger(__name__)

MAX_ROWS = 200_000  # The limit for all indexes together. Past it, the least recently used are dropped.
MAX_WITHOUT_AGENT = 4  # The limit for indexes that belong to no agent, such as an evaluation's.
FEW_TEXTS, FEW_TEXTS_WAIT_S = 100, 1  # With at most this many texts left to embed, a question waits.
LONGEST_WAIT_S = 240
REFRESH_S = 2


class SkillSet:
    """A list of documents. Agents with the same skills share one, and also its index if they have no history."""

    def __init__(self, documents: Sequence[Document], embedder: Embedder) -> None:
        self.entries = [entry_of(document) for document in documents]
        passages = (passage for entry in self.entries for passage in (*entry.texts, *entry.examples))
        self.job = embedder.start(passages, stored=True)
        self.indexes: WeakValueDictionary[bool, Index] = WeakValueDictionary()

    def index(self, history: History, baseline: Floats | None) -> Index:
        if history:
            return Index([_with_history(entry, history, baseline is not None) for entry in self.entries], baseline)
        hybrid = baseline is not None
        return self.indexes.get(hybrid) or self.indexes.setdefault(hybrid, Index(self.entries, baseline))


class AgentIndex:
    """One agent's skills and past messages. The index over them is built when it is first needed."""

    def __init__(self, skills: SkillSet, history: History) -> None:
        self.skills, self.history = skills, history
        self._index: Index | None = None
        self._building = threading.Lock()

    def index(self, baseline: Floats | None) -> Index:
        """An index of keywords at first, replaced by a hybrid one as soon as every skill is embedded."""
        baseline = None if self.skills.job.pending else baseline
        with self._building:
            if self._index is None or (baseline is not None and not self._index.meaning):
                self._index = self.skills.index(self.history, baseline)
            return self._index


class Indexes:
    """Answers questions from the right index, and learns from the call log in the background."""

    def __init__(self, model: ModelStatus) -> None:
        self._embedder = Embedder(model)
        self._skill_sets: WeakValueDictionary[bytes, SkillSet] = WeakValueDictionary()
        # By the agent's name, or by the question's key if it names no agent. The most recently used comes last.
        self._indexes: dict[str | bytes, AgentIndex] = {}
        self._lock = threading.Lock()
        self._unembedded: set[str] = set()  # Agents whose index left out messages that had no vector yet.
        threading.Thread(target=self._learn_forever, daemon=True).start()

    def model_status(self) -> ModelStatus:
        return self._embedder.status()

    def answer(self, question: Question) -> Ranking | Pairs | None:
        """Returns None if the key is unknown. The client then asks again, with the documents."""
        agent_index = self._find_or_add(question)
        if agent_index is None:
            return None
        job = agent_index.skills.job
        if isinstance(question, Rank) and question.wait_for_model:
            self._embedder.wait(job, LONGEST_WAIT_S, for_model=True)
        elif len(job.pending) <= FEW_TEXTS:
            self._embedder.wait(job, FEW_TEXTS_WAIT_S)
        index = agent_index.index(self._embedder.baseline)
        if isinstance(question, Confusable):
            return Pairs("hybrid" if index.meaning else "keyword", index.neighbours[: question.limit])
        assert isinstance(question, Rank)
        return self._rank(question, index, agent_index.skills.entries)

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

    def _find_or_add(self, question: Question) -> AgentIndex | None:
        skills = self._skill_sets.get(question.key)
        if skills is None:
            if question.documents is None:
                return None
            skills = self._skill_sets.setdefault(question.key, SkillSet(question.documents, self._embedder))
        slot = question.agent or question.key
        with self._lock:
            agent_index = self._indexes.pop(slot, None)
            if agent_index is None or agent_index.skills is not skills:
                agent_index = AgentIndex(skills, agent_index.history if agent_index else {})
                self._drop_least_used()
            self._indexes[slot] = agent_index
        return agent_index

    def _drop_least_used(self) -> None:
        for slot in [slot for slot in self._indexes if isinstance(slot, bytes)][:-MAX_WITHOUT_AGENT]:
            del self._indexes[slot]
        while sum(len(agent_index.skills.entries) for agent_index in self._indexes.values()) > MAX_ROWS:
            del self._indexes[next(iter(self._indexes))]

    def _learn_forever(self) -> None:
        """Reread each agent's history, then sleep four times as long as that took, to use at most a fifth of a core."""
        while True:
            started = time.monotonic()
            with self._lock:
                agents = [slot for slot in self._indexes if isinstance(slot, str)]
            for agent in agents:
                try:
                    with suppress(DatabaseError):
                        self._learn(agent)
                except Exception:
                    log.exception("Could not learn from the calls of %s.", agent)
                connection.close()
            time.sleep(max(REFRESH_S, 4 * (time.monotonic() - started)))

    def _learn(self, agent: str) -> None:
        """If the agent's history has changed, build a new index and then swap it in, so that no question waits."""
        history = read_history(agent)
        job = self._embedder.start((message for messages in history.values() for message in messages), stored=False)
        self._embedder.wait(job, LONGEST_WAIT_S)
        agent_index = self._indexes.get(agent)
        if agent_index is None or (history == agent_index.history and (job.pending or agent not in self._unembedded)):
            return
        if job.pending:
            self._unembedded.add(agent)
        else:
            self._unembedded.discard(agent)
        learned = AgentIndex(agent_index.skills, history)
        learned.index(self._embedder.baseline)
        with self._lock:
            if current := self._indexes.get(agent):
                self._indexes[agent] = learned if current is agent_index else AgentIndex(current.skills, history)


def _with_history(entry: Entry, history: History, embedded: bool) -> Entry:
    """The entry with its skill's past messages as further examples."""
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
    """Why the skill in this place of the ranking is there."""
    row, at = int(rows[place]), order[place]
    examples = len(entries[row].examples)
    ahead = np.count_nonzero(scores.own > scores.own[at]) + np.count_nonzero(scores.own[:at] == scores.own[at])
    return Reasons(
        score=round(float(scores.final[at]), 2),
        words=shared_words(message.text, entries[row].texts[-1].text)[:8],
        similarity=None if scores.cosine is None else round(float(scores.cosine[at]), 3),
        examples=examples,
        learned=int(index.example_counts[row]) - examples,
        moved=int(ahead) - place if index.example_counts[row] else 0,
    )
