"""A logged call as one reader may see it. Pages, the management API and the CSV file all start here."""

import json
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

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
    conversation: str
    channel: str
    skill: str
    version: int | None
    status: str
    duration_ms: float | None
    parent: UUID | None = Field(description="For a workflow's step, the workflow's call.")
    step: int | None
    operator: str = Field(description="Who made the call, if it came from the playground.")
    decided_by: str = Field(description="Who approved or declined it.")
    open_until: datetime | None = Field(description="Until then, an unknown action's request may yet be answered.")
    finding: dict[str, Any] | None = Field(description="What an operator found: `by`, `happened`, `note` and `at`.")
    late_answer: dict[str, Any] | None = Field(description="`status`, `at`, and `conflict` with the finding.")
    disputed: bool = Field(description="Whether such a conflict has yet to be dealt with.")
    precheck: dict[str, Any] | None
    truncated: bool
    error: dict[str, Any] | None
    message: str | None = None
    raw_arguments: str | None = None
    arguments: Any = None
    result: Any = None
    notes: list[str] | None = None
    confirmation: dict[str, Any] | None = None


class LoggedCall(ListedCall):
    raw_result: str | None = Field(None, description="The answer before it was clipped, as text, up to 256 KB.")
    steps: list[UUID] = Field([], description="The calls that a workflow made, in order.")


_RECORDED = (
    *("at", "agent", "user", "conversation", "channel", "skill", "version", "status", "duration_ms"),
    *("parent", "step", "operator", "decided_by", "open_until", "late_answer", "disputed", "truncated"),
)


def listed(call: Call, sees_payloads: bool) -> dict[str, Any]:
    fields = {"call_id": call.id, "id": call.tool_call_id} | {name: getattr(call, name) for name in _RECORDED}
    payloads = {
        "precheck": call.precheck,
        "error": call.error,
        "message": call.message,
        "raw_arguments": call.raw_arguments,
        "arguments": parsed(call.arguments),
        "result": parsed(call.result),
        "notes": call.notes or [],
        "confirmation": call.confirmation,
        "finding": call.finding,
    }
    if sees_payloads:
        return fields | payloads
    # An error's message may quote the downstream's answer.
    error = {"code": call.error_code} if call.error_code else None
    finding = call.finding and call.finding | {"note": ""}
    return fields | dict.fromkeys(payloads) | {"precheck": _verdict(call), "error": error, "finding": finding}


def _verdict(call: Call) -> Any:
    """The precheck without its findings, which may quote arguments. Why a skill was unavailable quotes none."""
    if not call.precheck or (call.precheck["verdict"], call.error_code) == ("rejected", "SKILL_UNAVAILABLE"):
        return call.precheck
    return call.precheck | {"repairs": [], "problems": []}


def logged(call: Call, sees_payloads: bool) -> dict[str, Any]:
    steps = list(Call.objects.filter(parent=call.id).order_by("id").values_list("id", flat=True))
    return listed(call, sees_payloads) | {"raw_result": call.raw_result if sees_payloads else None, "steps": steps}


def parsed(text: str | None) -> Any:
    """The value of a JSON column, or its text if the log kept only the start of it."""
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        return text
