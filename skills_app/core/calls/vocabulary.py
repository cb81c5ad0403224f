"""The types that every stage of a call shares."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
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


class Channel(StrEnum):
    """The way by which a call came, and the rules that follow from it."""

    REST = "rest"
    BATCH = "batch"
    MCP = "mcp"
    CHAT = "chat"
    SKILL_MD = "skill_md"
    PLAYGROUND = "playground"
    REPLAY = "replay"

    @property
    def is_experiment(self) -> bool:
        """No agent waits for it: an operator is trying a skill out, or the server is repeating an earlier call.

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
        """Without them, a repeated call can be recognised only by its skill and arguments."""
        return self is not Channel.MCP


EXPERIMENT_CHANNELS = tuple(channel.value for channel in Channel if channel.is_experiment)


class Caller(Struct, frozen=True):
    """Who is calling. The agent's application sets all of it; the model sets none."""

    agent: str
    user: str = ""
    conversation: str = ""
    context: Mapping[str, Any] = {}
    key_digest: str = ""
    """Of the agent key that the request used, if any. Each call checks it, so revoking a key takes effect at once."""
    sign_in: int = 0
    """The id of the sign-in, if the user is a person who proved who they are. Each call checks that too."""
    credentials: Mapping[str, str] = {}
    """By connection, the user's tokens that the application forwards."""

    @property
    def verified(self) -> bool:
        """If not, `user` is only what the holder of a key claims. Two callers with one `user` may differ in this."""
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
        """Without a sign-in link, with which its reader could put their own account in the user's place."""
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
