"""A logged call as JSON, for the pages and the management API. The selectors have removed what is hidden."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any
from uuid import UUID

from pydantic import BaseModel, Field

from agents_app.call_log import files
from agents_app.call_log.progress import progress_of
from agents_app.call_log.selectors import attempts_of, get_call, steps_of
from skills_app.accounts.actor import Actor
from skills_app.core.values import jsontext

if TYPE_CHECKING:
    from agents_app.models import Call


class ListedCall(BaseModel):
    """For a viewer, every field that can hold an end user's data is null.

    `error` has only its code, and `precheck` only its verdict.
    """

    call_id: UUID
    id: str | None = Field(description="The model's own id for the call.")
    at: datetime
    agent: str
    user: str
    verified: bool = Field(description="Whether the user signed in. If not, the holder of a key named them.")
    conversation: str
    channel: str
    skill: str
    version: int | None
    status: str
    duration_ms: float | None
    parent: UUID | None = Field(description="For a workflow's step, the workflow's call.")
    step: int | None
    attempt_of: UUID | None = Field(description="For a rescue, or a retest (channel `replay`), the first attempt.")
    trace_id: str | None = Field(description="From the caller's `traceparent`, or of the trace that began here.")
    tokens_in: int | None = Field(description="For a prompt skill, the tokens that the model read.")
    tokens_out: int | None
    context_keys: list[str] = Field(description="The names in the call's `context`. Their values are never logged.")
    operator: str = Field(description="Who made the call, if it came from the playground.")
    decided_by: str = Field(description="Who approved or declined it.")
    open_until: datetime | None = Field(description="Until then, an unknown action's request may yet be answered.")
    finding: dict[str, Any] | None = Field(description="What an operator found: `by`, `happened`, `note` and `at`.")
    late_answer: dict[str, Any] | None = Field(description="`status`, `at`, and `conflict` with the finding.")
    disputed: bool = Field(description="Whether such a conflict has yet to be dealt with.")
    feedback: dict[str, Any] | None = Field(description="What the application said of the result: `good` and `note`.")
    precheck: dict[str, Any] | None
    truncated: bool
    error: dict[str, Any] | None
    message: str | None = None
    raw_arguments: str | None = None
    arguments: Any = None
    result: Any = None
    notes: list[str] | None = None
    confirmation: dict[str, Any] | None = None


class LoggedFile(BaseModel):
    number: int = Field(description="Its content is at `/calls/ID/files/NUMBER`.")
    type: str
    name: str
    bytes: int
    private: bool = Field(description="It may hold values that the log masks, so only its agent can open it.")


class LoggedProgress(BaseModel):
    done: float | None
    total: float | None
    message: str | None
    updated_at: datetime
    queued: bool = Field(description="No background worker has taken the call yet.")
    cancelling: bool


class LoggedCall(ListedCall):
    progress: LoggedProgress | None = Field(None, description="While it goes on in the background.")
    files: list[LoggedFile] = []
    raw_result: str | None = Field(None, description="The answer before it was clipped, as text, up to 256 KB.")
    steps: list[UUID] = Field([], description="The calls that a workflow made, in order.")
    attempts: list[UUID] = Field([], description="If it ran more than once: the first attempt, its rescue and retests.")


_COPIED = (
    *("at", "agent", "user", "conversation", "channel", "skill", "version", "status", "duration_ms"),
    *("parent", "step", "attempt_of", "operator", "decided_by", "open_until", "late_answer", "disputed", "truncated"),
    *("precheck", "error", "message", "raw_arguments", "notes", "confirmation", "finding", "verified"),
    *("tokens_in", "tokens_out"),
)


def listed(call: Call) -> dict[str, Any]:
    """The call in the shape of a `ListedCall`."""
    copied = {name: getattr(call, name) for name in _COPIED}
    ids = {"call_id": call.id, "id": call.tool_call_id, "context_keys": call.context_keys or []}
    copied["trace_id"] = call.trace_id and call.trace_id.hex
    copied["feedback"] = (
        None if call.feedback_good is None else {"good": call.feedback_good, "note": call.feedback_note}
    )
    return ids | copied | {"arguments": parsed(call.arguments), "result": parsed(call.result)}


def logged(actor: Actor, call_id: UUID | str) -> dict[str, Any]:
    """Look the call up, and return it in the shape of a `LoggedCall`."""
    call = get_call(actor, call_id)
    progress = progress_of(actor, call)
    return listed(call) | {
        "progress": progress and progress._asdict(),
        "raw_result": call.raw_result,
        "files": [
            {"number": file.number, "type": file.type, "name": file.name, "bytes": file.size, "private": file.private}
            for file in files.listed(actor, call)
        ],
        "steps": [step.id for step in steps_of(actor, call)],
        "attempts": [attempt.id for attempt in attempts_of(actor, call)],
    }


def parsed(text: str | None) -> Any:
    """The value of a JSON column, or its text if the log kept only the start of it."""
    try:
        return None if text is None else jsontext.reread(text)
    except (ValueError, RecursionError):
        return text
