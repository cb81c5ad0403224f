"""A flight as a row of the log: masked where people can read it, sealed where execution needs the truth."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from msgspec import structs

from agents_app.call_log.records import Opening, State
from agents_app.live import snapshots
from agents_app.pipeline.flight import Flight
from agents_app.pipeline.messages import CallRequest
from skills_app import encryption
from skills_app.core import jsontext
from skills_app.core.call import Status
from skills_app.core.clipping import clip
from skills_app.core.precheck import bound_value

MAX_RAW_RESULT_BYTES = 256 * 1024
MAX_MESSAGE_CHARS = 2000
MAX_SKILL_CHARS = 128

_PASSED = jsontext.dumps({"verdict": "passed", "repairs": [], "problems": []})


def opening_row(flight: Flight, seen: int | None) -> Opening:
    request, caller, redactor = flight.request, flight.request.caller, flight.redactor
    precheck = flight.precheck
    return Opening(
        *structs.astuple(state_row(flight)),
        at=flight.at,
        seen=seen,
        guarded=bool(caller.conversation and flight.tool and not flight.parent) and not _stopped_loop(flight),
        agent=caller.agent,
        skill=request.skill[:MAX_SKILL_CHARS],
        version=flight.answer.version,
        arm=flight.arm,
        is_action=bool(flight.tool and flight.definition.is_action),
        channel=request.channel,
        user=caller.user,
        conversation=caller.conversation,
        message=request.message and redactor.text(request.message)[:MAX_MESSAGE_CHARS],
        tool_call_id=request.id,
        parent=flight.parent,
        step=flight.step,
        raw_arguments=redactor.text(request.raw_arguments),
        arguments=_json(flight.shown_arguments),
        precheck=_json(redactor.value(precheck)) if precheck["repairs"] or precheck["problems"] else _PASSED,
        key=key_digest(request),
        fingerprint=fingerprint(request) if request.key else None,
    )


def state_row(flight: Flight) -> State:
    answer, redactor = flight.answer, flight.redactor
    error = answer.error.body() if answer.error else None
    shown_error = error and redactor.value(error)
    result, raw_result, result_masked = _result(flight)
    # A running call needs nothing sealed: only the worker that runs it can finish it.
    waits = answer.status is Status.READY or answer.status is Status.AWAITING_CONFIRMATION
    needs_truth = waits or flight.request.key or result_masked or shown_error != error
    return State(
        id=answer.call_id,
        wait_s=flight.wait_s,
        status=answer.status.value,
        error_code=answer.error.code if answer.error else "",
        error=_json(shown_error),
        fault=flight.fault,
        raw_result=raw_result,
        result=result,
        truncated=answer.truncated,
        notes=_json(redactor.value(answer.notes)) if answer.notes else None,
        duration_ms=flight.duration_ms,
        confirmation=_json(answer.confirmation and _shown_confirmation(flight)),
        decided_by=flight.decided_by,
        sealed=_seal(flight, waits) if needs_truth else None,
    )


def key_digest(request: CallRequest) -> str | None:
    return encryption.fingerprint(f"{request.caller.agent}\n{request.key}") if request.key else None


def fingerprint(request: CallRequest) -> str:
    """Equal for the same call, however its arguments were spaced, ordered or encoded."""
    arguments = request.arguments
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = jsontext.loads(arguments) if arguments.strip() else None
    caller, skill = request.caller, snapshots.current.skills.get(request.skill)
    sources = {source for tool in (skill.tools if skill else ()) for source in tool.definition.bind.values()}
    bound = {source: bound_value(source, caller) for source in sources - {"user", "agent"}}
    return encryption.fingerprint(json.dumps([request.skill, caller.user, arguments or {}, bound], sort_keys=True))


def _result(flight: Flight) -> tuple[str | None, str | None, bool]:
    """The log's `result` and `raw_result`, and whether masking changed the first."""
    raw = flight.raw_result
    if flight.shaped_by is None or flight.answer.status is not Status.OK:
        return None, raw and _cut(flight.redactor.text(raw)), False
    masked = flight.redactor.value(flight.value)
    # Masking comes before clipping, since a cut could leave half of a secret that is no longer recognised.
    shown = flight.answer.result if masked is flight.value else clip(flight.shaped_by, masked).value
    result = jsontext.dumps(shown)
    raw = flight.redactor.text(raw) if raw is not None else result if shown is masked else jsontext.dumps(masked)
    return result, _cut(raw), masked is not flight.value


def _cut(text: str) -> str:
    if len(text) <= MAX_RAW_RESULT_BYTES // 4:
        return text
    return text[:MAX_RAW_RESULT_BYTES].encode(errors="backslashreplace")[:MAX_RAW_RESULT_BYTES].decode(errors="ignore")


def _shown_confirmation(flight: Flight) -> dict[str, Any]:
    confirmation = flight.answer.confirmation or {}
    return confirmation | {"message": flight.shown_question}


def _seal(flight: Flight, waits: bool) -> str:
    state: dict[str, Any] = {"answer": flight.answer.body()}
    if waits:
        caller = flight.request.caller
        state["handed"] = flight.handed
        state["flight"] = {
            "user": caller.user,
            "conversation": caller.conversation,
            "context": caller.context,
            "traceparent": flight.request.traceparent,
            "arguments": flight.arguments,
            "time_left_s": flight.time_left_s,
            "depth": flight.depth,
            "since": time.time(),
            "scope": flight.scope and asdict(flight.scope),
            "progress": flight.progress and asdict(flight.progress),
            "temporary": None if flight.answer.version else flight.definition.data(),
        }
    return encryption.seal(state)


def _stopped_loop(flight: Flight) -> bool:
    return flight.answer.error is not None and flight.answer.error.code == "LOOP_DETECTED"


def _json(value: Any) -> str | None:
    return None if value is None else jsontext.dumps(value)
