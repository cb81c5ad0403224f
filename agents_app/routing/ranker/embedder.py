"""Works out the embedding of each passage, in a background thread."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from weakref import WeakSet

import numpy as np
from django.db import DatabaseError, connection

from agents_app.routing.index.passages import Floats, Passage
from agents_app.routing.index.scoring import BASELINE_MESSAGE
from agents_app.routing.ranker.questions import ModelStatus
from agents_app.routing.ranker.sources import NoTurn, Source, open_source
from skills_app.executors.base import Failure
from skills_app.models.embeddings import Embedding

log = logging.getLogger(__name__)

BATCH = 50
LONGEST_PAUSE_S = 60


class Job:
    """Passages to embed. The embedder keeps only a weak reference, so work stops when the job's owner drops it."""

    def __init__(self, passages: Iterable[Passage], stored: bool) -> None:
        self.pending = [passage for passage in dict.fromkeys(passages) if passage.vector is None]
        self.stored = stored


class Embedder:
    """Loads the model, works through the jobs, and tries again after a failure."""

    def __init__(self, model: ModelStatus) -> None:
        self._initial = model
        self._setting = model.model
        self._enabled = model.state == "idle"
        self._source: Source | None = None
        self._identity = ""
        self._error = ""
        self._jobs: WeakSet[Job] = WeakSet()
        self._refused: WeakSet[Passage] = WeakSet()
        self._changed = threading.Condition()
        self.baseline: Floats | None = None  # The vector of BASELINE_MESSAGE, once the model is loaded.
        if self._enabled:
            threading.Thread(target=self._work, daemon=True).start()

    def start(self, passages: Iterable[Passage], *, stored: bool) -> Job:
        """Queue the passages. With `stored`, their vectors are cached in Postgres. Never set it for users' messages."""
        job = Job(passages, stored)
        with self._changed:
            self._jobs.add(job)
            self._changed.notify_all()
        return job

    def wait(self, job: Job, seconds: float, *, for_model: bool = False) -> None:
        """Wait until the job is done or the model has failed. Without `for_model`, do not wait for it to load."""

        def settled() -> bool:
            if self._source:
                return not job.pending
            return not for_model or bool(self._error) or not self._enabled

        with self._changed:
            self._changed.wait_for(settled, seconds)

    def embed_message(self, message: Passage) -> None:
        """Embed the message now. If that fails it gets no vector, and is ranked by keywords."""
        if source := self._source:
            try:
                self._embed_messages(source, [message], hurried=True)
            except NoTurn:
                pass
            except Exception as error:
                self._fail(error)

    def status(self) -> ModelStatus:
        with self._changed:
            waiting = sum(len(job.pending) for job in self._jobs if job.stored)
        if not self._enabled:
            return self._initial
        if self._source is None:
            return ModelStatus(self._setting, "failed" if self._error else "loading", waiting, self._error)
        return ModelStatus(self._setting, "embedding" if waiting else "ready", waiting)

    def _work(self) -> None:
        pause = 1
        while True:
            try:
                source = self._source
                self._embed_next_batch(source if source and not source.outdated() else self._open())
                pause = 1
            except Exception as error:
                self._fail(error)
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_S)

    def _open(self) -> Source:
        try:
            source = open_source(self._setting)
        finally:
            connection.close()
        baseline = self._embed(source, [BASELINE_MESSAGE], hurried=False)[0]
        with self._changed:
            self._identity = f"{source.identity} {len(baseline)}"
            self.baseline, self._source, self._error = baseline, source, ""
            self._changed.notify_all()
        return source

    def _embed_next_batch(self, source: Source) -> None:
        """Embed one batch of the smallest job, so that one new skill never waits behind an import of thousands."""
        with self._changed:
            jobs = [job for job in self._jobs if job.pending]
            if not jobs:
                self._changed.wait(1)
                return
        job = min(jobs, key=lambda job: len(job.pending))
        batch = [passage for passage in job.pending[-BATCH:] if passage.vector is None]
        (self._embed_stored if job.stored else self._embed_messages)(source, batch)
        with self._changed:
            del job.pending[-BATCH:]
            self._changed.notify_all()

    def _embed_stored(self, source: Source, batch: Sequence[Passage]) -> None:
        digests = {blake2b(f"{self._identity} {one.text}".encode(), digest_size=16).hexdigest(): one for one in batch}
        # The table is only a cache, so ranking goes on while Postgres is down.
        with suppress(DatabaseError):
            for digest, vector in Embedding.objects.filter(digest__in=digests).values_list("digest", "vector"):
                digests.pop(digest).vector = np.frombuffer(vector, "<f4")
        self._set_vectors(source, list(digests.values()))
        rows = [Embedding(digest, np.asarray(one.vector, "<f4").tobytes()) for digest, one in digests.items()]
        with suppress(DatabaseError):
            Embedding.objects.bulk_create(rows, ignore_conflicts=True)
        connection.close()

    def _embed_messages(self, source: Source, batch: Sequence[Passage], hurried: bool = False) -> None:
        """Embed users' messages.

        A provider may refuse one message and quote it in the error. Ranking goes on, and the error is never logged.
        """
        try:
            self._set_vectors(source, [message for message in batch if message not in self._refused], hurried)
        except Failure as failure:
            if failure.fault:
                raise ValueError("The connection failed while embedding a message.") from None
            # If even this harmless text is refused, the key or the model's name is wrong, and this raises.
            self._embed(source, [BASELINE_MESSAGE], hurried)
            self._refused.update(batch)

    def _set_vectors(self, source: Source, batch: Sequence[Passage], hurried: bool = False) -> None:
        vectors = self._embed(source, [passage.text for passage in batch], hurried)
        for passage, vector in zip(batch, vectors, strict=True):
            passage.vector = vector

    def _embed(self, source: Source, texts: Sequence[str], hurried: bool) -> list[Floats]:
        vectors = source.embed(texts, hurried)
        if self.baseline is not None and any(len(vector) != len(self.baseline) for vector in vectors):
            raise ValueError("The model's vectors have changed size. Restart the server.")
        return vectors

    def _fail(self, error: Exception) -> None:
        cause = str(error) or repr(error)
        if cause != self._error:
            log.warning("Ranking by keywords, since the embedding model failed: %s", cause)
        with self._changed:
            self._source, self._error = None, cause[:500]
            self._changed.notify_all()
