"""Where vectors come from: a model in this process, or an OpenAI-compatible connection."""

import asyncio
import math
import threading
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from django.db import DatabaseError, connection

from agents_app.agents.limits import wait_in_job
from agents_app.routing.index.passages import Floats
from agents_app.routing.ranker.questions import CONNECTION_PREFIX
from skills_app.connections.lookup import get_connection
from skills_app.connections.openai_api import model_failures, openai_client
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors.base import Failure
from skills_app.models import Connection

# Small enough for providers that refuse large batches, or texts past 512 tokens.
PER_REQUEST, MAX_CHARS = 10, 500
HURRIED_TIMEOUT_S, TIMEOUT_S = 2, 60


class NoTurn(Exception):
    """The connection's `rate_limit` is used up, and the text cannot wait. The model itself has not failed."""


class Source(Protocol):
    identity: str  # Names the model. Vectors can be compared only if their sources have the same identity.

    def embed(self, texts: Sequence[str], hurried: bool) -> list[Floats]:
        """`hurried` is for a message whose user is waiting."""

    def outdated(self) -> bool: ...


def open_source(setting: str) -> Source:
    if setting.startswith(CONNECTION_PREFIX):
        name, _, model = setting.removeprefix(CONNECTION_PREFIX).partition("/")
        return ConnectionModel(get_connection(name).unsealed(), model)
    return LocalModel(setting)


class LocalModel:
    def __init__(self, model: str) -> None:
        from agents_app.routing.index.encoder import Encoder  # Imported late: its libraries are large, and optional.

        self._encoder = Encoder(model)
        self.identity = self._encoder.identity

    def embed(self, texts: Sequence[str], hurried: bool) -> list[Floats]:
        return [self._encoder.encode(text) for text in texts]

    def outdated(self) -> bool:
        return False


class ConnectionModel:
    _loop: asyncio.AbstractEventLoop | None = None

    def __init__(self, unsealed: UnsealedConnection, model: str) -> None:
        if unsealed.kind != "openai" or not model:
            raise ValueError("Give connection:NAME/MODEL, with the name of an openai connection.")
        self._connection, self._model = unsealed, model
        self._client = openai_client(unsealed).with_options(max_retries=0)
        self.identity = f"{unsealed.name}/{model}"
        if ConnectionModel._loop is None:
            ConnectionModel._loop = asyncio.new_event_loop()
            threading.Thread(target=ConnectionModel._loop.run_forever, daemon=True).start()

    def embed(self, texts: Sequence[str], hurried: bool) -> list[Floats]:
        assert self._loop is not None
        vectors: list[Floats] = []
        for start in range(0, len(texts), PER_REQUEST):
            batch = [text[:MAX_CHARS] for text in texts[start : start + PER_REQUEST]]
            vectors += asyncio.run_coroutine_threadsafe(self._in_turn(batch, hurried), self._loop).result()
        return vectors

    def outdated(self) -> bool:
        """Whether an admin has changed or deleted the connection. Messages must then stop going to the old address."""
        try:
            stored = Connection.objects.filter(name=self._connection.name).first()
        except DatabaseError:
            return False
        finally:
            connection.close()
        return stored is None or stored.unsealed().model_dump() != self._connection.model_dump()

    async def _in_turn(self, texts: list[str], hurried: bool) -> list[Floats]:
        try:
            await wait_in_job(self._connection, deadline=time.monotonic() if hurried else math.inf)
        except Failure as failure:
            raise NoTurn(failure.summary) from None
        return await asyncio.wait_for(self._request(texts), HURRIED_TIMEOUT_S if hurried else TIMEOUT_S)

    async def _request(self, texts: list[str]) -> list[Floats]:
        with model_failures(self._connection):
            answer = await self._client.embeddings.create(model=self._model, input=texts, encoding_format="float")
        vectors = np.array([item.embedding for item in sorted(answer.data, key=lambda item: item.index)], np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ValueError("The connection did not answer with one embedding for each text.")
        return list(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))
