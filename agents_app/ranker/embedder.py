"""Gives passages their vectors, in the background."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from weakref import WeakSet

import numpy as np
from django.db import DatabaseError, connection

from agents_app.ranker.questions import ModelStatus
from agents_app.ranker.sources import Source, open_source
from skills_app.executors.base import Failure
from skills_app.models.embeddings import Embedding
from skills_app.routing.index import BARE_REQUEST
from skills_app.routing.passages import Floats, Passage

log = logging.getLogger(__name__)

BATCH = 50
MESSAGE_TIMEOUT_S = 2
BATCH_TIMEOUT_S = 60
LONGEST_PAUSE_S = 60


class Job:
    """Passages to embed. Its owner keeps it; a job that nobody keeps is dropped."""

    def __init__(self, passages: Iterable[Passage], stored: bool) -> None:
        self.left = [passage for passage in dict.fromkeys(passages) if passage.vector is None]
        self.stored = stored


class Embedder:
    def __init__(self, setting: str) -> None:
        self._setting = setting
        self._source: Source | None = None
        self._identity = ""
        self._error = ""
        self._jobs: WeakSet[Job] = WeakSet()
        self._refused: WeakSet[Passage] = WeakSet()
        self._changed = threading.Condition()
        self.bare: Floats | None = None
        if setting != "off":
            threading.Thread(target=self._work, daemon=True).start()

    def start(self, passages: Iterable[Passage], *, stored: bool) -> Job:
        """With `stored`, vectors are read from and written to the database."""
        job = Job(passages, stored)
        with self._changed:
            self._jobs.add(job)
            self._changed.notify_all()
        return job

    def wait(self, job: Job, seconds: float, *, for_model: bool = False) -> None:
        """Returns early when the job is done, or cannot be done for now."""

        def settled() -> bool:
            if self._source:
                return not job.left
            return not for_model or bool(self._error) or self._setting == "off"

        with self._changed:
            self._changed.wait_for(settled, seconds)

    def embed_message(self, message: Passage) -> None:
        """Leaves the message without a vector if the source fails, so that keywords still serve."""
        if source := self._source:
            try:
                self._fill_messages(source, [message], MESSAGE_TIMEOUT_S)
            except Exception as error:
                self._fail(error)

    def status(self) -> ModelStatus:
        with self._changed:
            waiting = sum(len(job.left) for job in self._jobs if job.stored)
        if self._setting == "off":
            return ModelStatus(self._setting, "off")
        if self._source is None:
            return ModelStatus(self._setting, "failed" if self._error else "loading", waiting, self._error)
        return ModelStatus(self._setting, "embedding" if waiting else "ready", waiting)

    def _work(self) -> None:
        pause = 1
        while True:
            try:
                source = self._source
                self._step(source if source and not source.outdated() else self._open())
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
        bare = self._embed(source, [BARE_REQUEST], BATCH_TIMEOUT_S)[0]
        with self._changed:
            self._identity = f"{source.identity} {len(bare)}"
            self.bare, self._source, self._error = bare, source, ""
            self._changed.notify_all()
        return source

    def _step(self, source: Source) -> None:
        """One batch of the smallest job, so that one new skill never waits behind an import of thousands."""
        with self._changed:
            jobs = [job for job in self._jobs if job.left]
            if not jobs:
                self._changed.wait(1)
                return
        job = min(jobs, key=lambda job: len(job.left))
        batch = [passage for passage in job.left[-BATCH:] if passage.vector is None]
        (self._fill_and_store if job.stored else self._fill_messages)(source, batch)
        with self._changed:
            del job.left[-BATCH:]
            self._changed.notify_all()

    def _fill_and_store(self, source: Source, batch: Sequence[Passage]) -> None:
        digests = {blake2b(f"{self._identity} {one.text}".encode(), digest_size=16).hexdigest(): one for one in batch}
        # The table only saves work, so ranking goes on while Postgres is away.
        with suppress(DatabaseError):
            for digest, vector in Embedding.objects.filter(digest__in=digests).values_list("digest", "vector"):
                digests.pop(digest).vector = np.frombuffer(vector, "<f4")
        self._fill(source, list(digests.values()))
        rows = [Embedding(digest, np.asarray(one.vector, "<f4").tobytes()) for digest, one in digests.items()]
        with suppress(DatabaseError):
            Embedding.objects.bulk_create(rows, ignore_conflicts=True)
        connection.close()

    def _fill_messages(self, source: Source, batch: Sequence[Passage], timeout: float = BATCH_TIMEOUT_S) -> None:
        """A provider may refuse what one user wrote, and quote it. That must neither stop ranking nor be logged."""
        try:
            self._fill(source, [message for message in batch if message not in self._refused], timeout)
        except Failure as failure:
            if failure.fault:
                raise ValueError("The connection failed while embedding a message.") from None
            self._embed(source, [BARE_REQUEST], timeout)  # Raises if the key or the model is what it refuses.
            self._refused.update(batch)

    def _fill(self, source: Source, batch: Sequence[Passage], timeout: float = BATCH_TIMEOUT_S) -> None:
        vectors = self._embed(source, [passage.text for passage in batch], timeout)
        for passage, vector in zip(batch, vectors, strict=True):
            passage.vector = vector

    def _embed(self, source: Source, texts: Sequence[str], timeout: float) -> list[Floats]:
        vectors = source.embed(texts, timeout)
        if self.bare is not None and any(len(vector) != len(self.bare) for vector in vectors):
            raise ValueError("The model's vectors have changed size. Restart the server.")
        return vectors

    def _fail(self, error: Exception) -> None:
        cause = str(error) or repr(error)
        if cause != self._error:
            log.warning("Ranking by keywords, since the embedding model failed: %s", cause)
        with self._changed:
            self._source, self._error = None, cause[:500]
            self._changed.notify_all()
