"""What is stored about a long call, so that any runner can go on with it and still run nothing twice."""

import time
from enum import StrEnum

import msgspec
from msgspec import Struct

from agents_app.pipeline.logged_calls.sealed import Waiting
from agents_app.pipeline.rows import waiting_of
from agents_app.pipeline.values import CheckedCall, Progress
from skills_app import encryption


class Phase(StrEnum):
    READY = "ready"
    """Nothing has been sent, so another runner may start it."""
    SENT = "sent"
    """The request has been sent, and only the runner that sent it can get the answer."""
    POLLING = "polling"
    """The other system has accepted the request as a job, which any runner can poll."""


class Frame(Struct, frozen=True):
    call_id: str
    waiting: Waiting
    notes: list[str]
    duration_ms: float = 0
    """How long a workflow had run before its present step."""


class Checkpoint(Struct, frozen=True):
    frames: list[Frame]
    """The outermost workflow comes first, and the call that is running now comes last. A plain call has one frame."""
    started_at: float
    phase: Phase = Phase.READY
    url: str = ""

    @classmethod
    def before(cls, call: CheckedCall) -> "Checkpoint":
        frames = [Frame(call.id, waiting_of(call), call.notes)]
        while place := call.place:
            progress, call = Progress(dict(place.variables), place.index, call.id), place.workflow
            frames.insert(0, Frame(call.id, waiting_of(call, progress), call.notes, place.duration_ms))
        return cls(frames, time.time())

    @classmethod
    def unseal(cls, text: str) -> "Checkpoint":
        return msgspec.convert(encryption.unseal(text), cls)

    def seal(self) -> str:
        return encryption.seal(self)
