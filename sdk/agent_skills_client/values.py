"""What the client returns and raises."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypedDict

from agent_skills_client import digits

Format = Literal["openai", "responses", "anthropic", "gemini", "mcp"]
Status = Literal[
    "ok", "rejected", "needs_input", "awaiting_confirmation", "declined", "ready", "running", "failed", "unknown"
]


class Scope(TypedDict, total=False):
    """On whose behalf a request is made. Your application sets these; the model never does."""

    user: str
    conversation: str
    context: Mapping[str, Any]
    credentials: Mapping[str, str]
    """The user's token for each connection that forwards one."""


class File(TypedDict):
    """An image or another file in a result. `download` gives its content."""

    type: str
    name: str
    bytes: int
    id: str
    url: str


class Progress(TypedDict):
    """How far a long call has come. The numbers are None until the skill reports them."""

    done: float | None
    total: float | None
    message: str


_NO_PROGRESS = Progress(done=None, total=None, message="")


@dataclass(frozen=True)
class Call:
    call_id: str
    skill: str
    status: Status
    id: str | None = None  # The model's own id for the call.
    version: int | None = None
    result: Any = None
    truncated: bool = False
    notes: list[str] = field(default_factory=list)
    error: dict[str, Any] | None = None
    arguments: dict[str, Any] | None = None  # As checked, while the call is ready or held.
    confirmation: dict[str, Any] | None = None
    files: list[File] = field(default_factory=list)
    progress: Progress | None = None  # While the call goes on in the background.

    @classmethod
    def from_body(cls, body: Mapping[str, Any]) -> Self:
        return cls(**{one.name: body[one.name] for one in dataclasses.fields(cls) if body.get(one.name) is not None})

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def needs_user(self) -> bool:
        """Whether the call waits for its user's confirmation, and not for an operator's."""
        return self.status == "awaiting_confirmation" and (self.confirmation or {}).get("confirm_by") != "operator"

    @property
    def question(self) -> str:
        """What to ask the person, while the call awaits confirmation."""
        return str((self.confirmation or {}).get("message", ""))

    def for_model(self) -> Any:
        """The result alone, unless there is more that the model should know."""
        if self.ok and not self.notes and not self.files:
            return self.result
        told: dict[str, Any] = (
            {"result": self.result, "truncated": self.truncated} if self.ok else {"error": self.error}
        )
        if self.progress:
            told = {"call_id": self.call_id} | ({"progress": self.progress} if self.progress != _NO_PROGRESS else {})
        if self.files:
            told["files"] = [{name: fact for name, fact in file.items() if name != "url"} for file in self.files]
        return {"status": self.status} | told | ({"notes": self.notes} if self.notes else {})

    def content(self) -> str:
        """`for_model()` as the text of a tool message."""
        told = self.for_model()
        return told if isinstance(told, str) else digits.dumps(told, ensure_ascii=False, separators=(",", ":"))


Handler = Callable[..., Any]
# True approves, False declines, and None leaves the call waiting.
Confirm = Callable[[Call], Any]
OnProgress = Callable[[Progress], Any]


class SkillsError(Exception):
    """The request itself went wrong. A skill that fails does not raise this: it returns a `Call` with an error."""


class Unreachable(SkillsError):
    """No answer, after the retries. A call may have run: repeat it only with this `idempotency_key`."""

    idempotency_key: str | None = None


class Refused(SkillsError):
    """The server refused the request or the agent's key."""

    def __init__(self, status: int, error: Mapping[str, Any]) -> None:
        super().__init__(status, error)  # Pickle rebuilds the exception from these arguments.
        self.status, self.code, self.fields = status, error.get("code"), error.get("fields")

    def __str__(self) -> str:
        status, error = self.args
        return f"HTTP {status}: {error.get('message', '')} {error.get('action', '')}".strip()


class SkillError(Exception):
    """Raise it in a local function to fail the call with your own code and advice for the model."""

    def __init__(self, message: str, *, code: str = "EXECUTOR_ERROR", action: str = "") -> None:
        super().__init__(message)
        self.error = {"code": code, "message": message, "action": action}
