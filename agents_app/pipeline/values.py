"""What the stages hand to each other: a `CheckedCall` is what to run, and an `Outcome` is its status so far."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from agents_app.pipeline.request import Answer, CallRequest
from agents_app.snapshot.tools import Tool
from skills_app.core.budget import Budget
from skills_app.core.calls.files import File
from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.definition.fields import Definition
from skills_app.core.masking.masker import Masker
from skills_app.core.statistics.tokens import Tokens


class Scope(Struct, frozen=True):
    """What a workflow hands to each step, and gets back from it."""

    versions: dict[str, int] = {}
    """The version of each step, fixed when the outermost workflow started."""
    sensitive: list[str] = []
    """The `sensitive` paths of the workflow and of all its steps."""
    succeeded: list[str] = []
    acted: list[str] = []
    """The actions among `succeeded`."""
    hidden: list[Any] = []
    """Values with masked parts. Only calls held by version 0.2.0 have any; newer ones use `Waiting.hidden`."""


class Progress(Struct, frozen=True):
    """Where a workflow paused."""

    variables: dict[str, Any]
    index: int = 0
    held_step: str | None = None


class Place(Struct, frozen=True):
    """Where a step stands in its workflow."""

    workflow: "CheckedCall"
    index: int
    variables: dict[str, Any]
    duration_ms: float
    """How long the workflow has run so far."""


class CheckedCall(Struct, frozen=True):
    id: str
    at: float
    request: CallRequest
    tool: Tool | None
    """None if the caller gets no version of the skill."""
    masker: Masker
    arguments: dict[str, Any] | None = None
    notes: list[str] = []
    time_left_s: float = 0
    scope: Scope | None = None
    """Set for a workflow and for a step."""
    place: Place | None = None
    was_decided: bool = False
    """Whether a person has already answered a question about it."""
    attempt_of: str | None = None
    """For a rescue or a retest, the id of the candidate's first attempt."""
    budget: Budget = field(default_factory=Budget)
    """The request's budget. The calls of a batch share one, and so do the steps of a workflow."""
    is_long: bool = False
    """Whether it runs in the background. A step does if its workflow does."""
    batch_size: int = 1
    """How many calls are answered together with it, itself included."""

    @property
    def definition(self) -> Definition:
        assert self.tool is not None  # A call without a tool is refused before anything reads its definition.
        return self.tool.definition

    @property
    def depth(self) -> int:
        return self.place.workflow.depth + 1 if self.place else 0

    @property
    def awaits_runner(self) -> bool:
        """Whether it is a long call, and this process is not the one to run it."""
        return self.is_long and not (self.request.watcher and self.request.watcher.in_background)

    def and_workflows(self) -> Iterator["CheckedCall"]:
        """Yield this call, and then each workflow around it. The outermost comes last."""
        yield self
        if self.place:
            yield from self.place.workflow.and_workflows()


class Question(Struct, frozen=True):
    """What a person is asked about a held call. In a workflow, the held call is the step."""

    call_id: str
    confirm_by: str
    message: str
    logged_message: str
    """The message for the log. It is made from the masked arguments, and is not cut yet."""
    arguments: dict[str, Any] | None
    ttl_s: float


class Outcome(Struct, frozen=True):
    """Nothing here is masked or cut yet, except that `value` holds no connection's secret."""

    status: Status
    error: CallError | None = None
    value: Any = None
    """The whole result, before output fields, labels and size limits apply. A workflow's mappings read this."""
    shaped_by: Definition | None = None
    """The definition whose output fields, labels and size limits apply to `value`."""
    raw: str | None = None
    fault: bool = False
    duration_ms: float | None = None
    """None if nothing ran."""
    open_s: float | None = None
    """How much longer an unknown action's request stays open."""
    question: Question | None = None
    progress: Progress | None = None
    joined: str | None = None
    """The id of the call whose answer the agent gets instead: the held call that this one repeats, or its rescue."""
    notes: list[str] = []
    """The executor's notes about `value`."""
    files: list[File] = []
    remark: str = ""
    """Text that came beside a structured value."""
    is_large: bool = False
    """Whether the result must be masked and cut in a thread, because that would hold up other calls."""
    tokens: Tokens | None = None


RUNNING, READY = Outcome(Status.RUNNING), Outcome(Status.READY)

Stage = tuple[CheckedCall, Outcome]
"""A call with its outcome. A workflow comes back from running with a new scope and less time left."""


class Ended(Struct, frozen=True):
    """A call that is in the log, with the answer that its agent gets."""

    call: CheckedCall
    outcome: Outcome
    answer: Answer


def go_ahead(call: CheckedCall) -> Outcome:
    return READY if call.definition.client_run else RUNNING
