"""The words that every stage of a call shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from msgspec import Struct


class Status(StrEnum):
    OK = "ok"
    REJECTED = "rejected"
    NEEDS_INPUT = "needs_input"
    AWAITING_CONFIRMATION = "awaiting_confirmation"
    DECLINED = "declined"
    READY = "ready"
    RUNNING = "running"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Caller(Struct, frozen=True):
    """Who is calling. The agent's application sets all of it; the model sets none."""

    agent: str
    user: str = ""
    conversation: str = ""
    context: Mapping[str, Any] = {}
    key_digest: str = ""
    """The agent key that was shown, if any, so that its revocation stops the very next call."""

    @property
    def subject(self) -> str:
        """What a rollout splits by."""
        return self.user or self.conversation or self.agent


@dataclass(frozen=True, slots=True)
class CallError:
    """What went wrong, and what the model should do about it."""

    code: str
    message: str
    action: str = ""
    fields: Any = None

    def body(self) -> dict[str, Any]:
        error = {"code": self.code, "message": self.message, "action": self.action}
        return error | {"fields": self.fields} if self.fields else error
