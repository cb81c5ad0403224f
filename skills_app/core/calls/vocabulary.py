"""The types that every stage of a call shares."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from msgspec import Struct

from skills_app.core.calls.user_tokens import SIGN_IN_REQUIRED
from skills_app.core.errors import Error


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


UNFINISHED = (Status.RUNNING, Status.READY, Status.AWAITING_CONFIRMATION)
REFUSED = (Status.REJECTED, Status.NEEDS_INPUT)


class Channel(StrEnum):
    """The way by which a call came, and the rules that follow from it."""

    REST = "rest"
    BATCH = "batch"
    MCP = "mcp"
    CHAT = "chat"
    SKILL_MD = "skill_md"
    PLAYGROUND = "playground"
    REPLAY = "replay"

    @cached_property
    def is_experiment(self) -> bool:
        """Whether no agent made the call: an operator is trying a skill out, or the server is replaying a call.

        Such a call may choose its version. If it is an action, it waits for a confirmation that no agent can give.
        It counts towards no statistic or rate limit, and has no effect on real calls in the same conversation.
        """
        return self in (Channel.PLAYGROUND, Channel.REPLAY)

    @property
    def can_run_client_skills(self) -> bool:
        """MCP has no way to hand a call back to the client."""
        return self is not Channel.MCP

    @property
    def has_idempotency_keys(self) -> bool:
        """Whether callers can send an idempotency key. If not, a repeat is recognised by its skill and arguments."""
        return self is not Channel.MCP


EXPERIMENT_CHANNELS = tuple(channel.value for channel in Channel if channel.is_experiment)


class Caller(Struct, frozen=True):
    """Who is calling. The agent's application sets all of it; the model sets none."""

    agent: str
    user: str = ""
    conversation: str = ""
    context: Mapping[str, Any] = {}
    key_digest: str = ""
    """The digest of the request's agent key, if it had one. Each call checks it, so revoking a key works at once."""
    sign_in: int = 0
    """The id of the sign-in, if the user is a person who proved who they are. Each call checks that too."""
    credentials: Mapping[str, str] = {}
    """The user's own tokens that the application sent with the call, by the name of their connection."""

    @property
    def verified(self) -> bool:
        """Whether the user signed in. Otherwise `user` is only a name that the holder of an agent key has claimed."""
        return bool(self.sign_in)

    @property
    def subject(self) -> str:
        """The id that decides the caller's bucket in a rollout."""
        return self.user or self.conversation or self.agent


class Report(Struct, frozen=True):
    """How far a running call has come, as far as its skill has said."""

    done: float | None = None
    total: float | None = None
    message: str = ""


@dataclass(frozen=True, slots=True)
class CallError:
    """What went wrong, and what the model should do about it."""

    code: str
    message: str
    action: str = ""
    fields: Any = None
    url: str = ""
    """A page that the user must open before the call can succeed."""
    retry_after: int = 0
    """If the system is busy, the seconds after which the call may be sent again."""

    def for_operators(self) -> "CallError":
        """The error without its sign-in link. With that link, an operator could connect an account for the user."""
        return replace(self, url="") if self.code == SIGN_IN_REQUIRED else self

    def body(self) -> Error:
        error: Error = {"code": self.code, "message": self.message, "action": self.action}
        if self.fields:
            error["fields"] = self.fields
        if self.url:
            error["url"] = self.url
        if self.retry_after:
            error["retry_after"] = self.retry_after
        return error
