"""How a call's status may change. All code that writes a status checks it against this table."""

from collections.abc import Mapping
from enum import StrEnum

from skills_app.core.calls.vocabulary import Status


class Event(StrEnum):
    DECISION = "decision"
    """A person approves or declines."""
    RESULT = "result"
    """The worker that runs the call says how it went."""
    REPORT = "report"
    """The client that ran the call says how it went."""
    SILENCE = "silence"
    """The call's deadline passes with no decision, result or report."""
    FINDING = "finding"
    """An operator says what became of an unknown action."""
    LATE_ANSWER = "late answer"
    """The true result arrives after the timeout. It also replaces a status that came from silence or a finding."""


_HELD = Status.AWAITING_CONFIRMATION
# The statuses in which a running call can end. They include held and declined, because a workflow can stop at a step,
# and rejected, because access is checked again after a call has waited.
_RESULTS = {Status.OK, Status.FAILED, Status.UNKNOWN, Status.REJECTED, Status.NEEDS_INPUT, Status.DECLINED, _HELD}

TRANSITIONS: Mapping[Event, Mapping[Status, set[Status]]] = {
    Event.DECISION: {_HELD: {Status.RUNNING, Status.READY, Status.DECLINED, Status.REJECTED}},
    Event.RESULT: {Status.RUNNING: _RESULTS},
    Event.REPORT: {Status.READY: {Status.OK, Status.FAILED, Status.UNKNOWN}},
    Event.SILENCE: {
        _HELD: {Status.DECLINED},
        Status.RUNNING: {Status.UNKNOWN, Status.FAILED},
        Status.READY: {Status.UNKNOWN, Status.FAILED},
    },
    Event.FINDING: {Status.UNKNOWN: {Status.OK, Status.FAILED}},
    Event.LATE_ANSWER: {Status.UNKNOWN: _RESULTS - {Status.UNKNOWN}},
}


def allows(event: Event, old: str, new: str, *, presumed: bool = False) -> bool:
    """`presumed` says that the old status came from silence or a finding, and not from an answer."""
    before = Status.UNKNOWN if presumed and event is Event.LATE_ANSWER else Status(old)
    return Status(new) in TRANSITIONS[event].get(before, ())


def sources(event: Event, new: Status | None = None) -> list[Status]:
    """The statuses that this event can change, or that it can change into `new`."""
    return [old for old, targets in TRANSITIONS[event].items() if new is None or new in targets]
