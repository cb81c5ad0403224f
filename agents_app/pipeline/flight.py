"""One call on its way through the pipeline."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from agents_app.pipeline.messages import Answer, CallRequest
from agents_app.tools import Tool
from skills_app.core.call import CallError, Status
from skills_app.core.clipping import clip
from skills_app.core.definition import Definition
from skills_app.core.redaction import Redactor

# How long past its timeout a call may stay silent before the sweeper ends it.
GRACE_S = 5.0


@dataclass(slots=True)
class Scope:
    """What a workflow and all its steps share."""

    versions: dict[str, int] = field(default_factory=dict)
    """The version of each step, fixed when the outermost workflow started."""
    sensitive: list[str] = field(default_factory=list)
    hidden: list[Any] = field(default_factory=list)
    """Values with masked parts, which stay masked under whatever name a mapping gives them."""
    succeeded: list[str] = field(default_factory=list)
    acted: list[str] = field(default_factory=list)
    """The actions among `succeeded`."""


@dataclass(slots=True)
class Progress:
    """Where a workflow is."""

    variables: dict[str, Any]
    index: int = 0
    held_step: str | None = None


class Flight(Struct):
    request: CallRequest
    answer: Answer
    at: float
    redactor: Redactor
    tool: Tool | None = None
    arm: str = ""
    arguments: dict[str, Any] | None = None
    shown_arguments: dict[str, Any] | None = None
    """As the log may hold them."""
    precheck: dict[str, Any] = {}

    parent: str | None = None
    step: int | None = None
    depth: int = 0
    scope: Scope | None = None
    progress: Progress | None = None

    time_left_s: float = 0
    held_for_s: float = 0
    duration_ms: float | None = None
    shown_question: str = ""
    """The confirmation message as the log may hold it."""
    decided_by: str = ""
    handed: bool = True
    """Whether the agent hears `ready` in this very answer, as it does unless an operator approved."""

    value: Any = None
    """The result before fields, labels and cuts, which is what a workflow's mappings read."""
    shaped_by: Definition | None = None
    raw_result: str | None = None
    fault: bool = False

    @property
    def definition(self) -> Definition:
        assert self.tool is not None  # Only the resolver sees a call without one.
        return self.tool.definition

    @property
    def wait_s(self) -> float | None:
        """How long the call may stay in its status, or None if it has ended."""
        status = self.answer.status
        if status is Status.AWAITING_CONFIRMATION:
            return self.held_for_s
        return self.time_left_s + GRACE_S if status is Status.RUNNING or status is Status.READY else None

    def end(self, status: Status, error: CallError | None) -> None:
        self.answer.status, self.answer.error = status, error

    def refuse(self, error: CallError, cause: str = "") -> None:
        """Reject it, with a cause that only the log will show."""
        self.end(Status.REJECTED, error)
        self.precheck |= {"verdict": "rejected", "problems": [{"field": "", "message": cause or error.message}]}

    def go_ahead(self) -> None:
        self.end(Status.READY if self.definition.client_run else Status.RUNNING, None)
        self.answer.arguments = self.arguments

    def succeed(self, value: Any, raw: str | None = None, shaped_by: Definition | None = None) -> None:
        self.value, self.raw_result, self.fault = self.redactor.for_model(value), raw, False
        self.shaped_by = shaped_by or self.definition
        clipped = clip(self.shaped_by, self.value)
        self.end(Status.OK, None)
        self.answer.result, self.answer.truncated = clipped.value, clipped.truncated
        self.answer.notes = self.answer.notes + clipped.notes

    def take_arguments(self, arguments: dict[str, Any] | None) -> None:
        before = self.redactor
        self.learn(arguments)
        self.arguments = arguments
        self.shown_arguments = arguments if self.redactor is before else self.redactor.value(arguments)

    def learn(self, value: Any) -> None:
        """From now on, mask this value's hidden parts wherever they are repeated."""
        wiser = self.redactor.knowing(value)
        if wiser is not self.redactor and self.scope:
            self.scope.hidden.append(value)
        self.redactor = wiser
