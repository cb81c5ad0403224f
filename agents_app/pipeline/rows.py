"""Turns a call into a row of the log. What people can read is masked; what is needed unmasked later is encrypted.

This is the only place where a call's data is masked. Text is masked first and cut afterwards, since a secret that was
cut in half would no longer be recognised.
"""

import time
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec import structs

from agents_app.call_log.writing.records import Opening, State
from agents_app.models.payloads import PASSED, without_repeat
from agents_app.pipeline.logged_calls import repeats
from agents_app.pipeline.logged_calls.sealed import Sealed, Waiting
from agents_app.pipeline.request import Answer
from agents_app.pipeline.results.answers import confirmation_of, cut_error, cut_question
from agents_app.pipeline.values import CheckedCall, Outcome, Progress
from agents_app.snapshot import read_result
from skills_app.core.calls.clipping import clip
from skills_app.core.calls.vocabulary import REFUSED, CallError, Channel, Status
from skills_app.core.masking.masker import Masker
from skills_app.core.text import shortened
from skills_app.core.values import jsontext

if TYPE_CHECKING:
    from agents_app.pipeline.admit import Admission

MAX_RAW_RESULT_BYTES = 256 * 1024
# Only this much of a raw result is masked. The log keeps far less, so it never shows a secret that this limit splits.
_MASKED_CHARS = 4 * MAX_RAW_RESULT_BYTES
MAX_REFUSED_CHARS = 16 * 1024
MAX_MESSAGE_CHARS = 2000
MAX_NAME_CHARS = 128
MAX_CONTEXT_KEYS = 100
# How long past its timeout a call may stay silent before the sweeper ends it.
GRACE_S = 5.0
# How long a web worker may take to put a long call in the queue. Doing so gives the call its real deadline.
_HAND_OVER_S = 30

_PAGE_POSITION_FIELDS = ("call_id", "offset", "next_offset", "total", "unit")


def opening_row(admission: "Admission", answer: Answer, message: str, seen: int | None) -> Opening:
    """`message` is the user's message, already masked. `seen` is the revision of the snapshot that checked the call."""
    call, error = admission.call, admission.outcome.error
    request, caller, masker, place = call.request, call.request.caller, call.masker, call.place
    is_repeated = call.attempt_of or request.channel is Channel.REPLAY
    may_loop = bool(caller.conversation and call.tool and not place and not is_repeated)
    arguments = _json(call.arguments if masker is admission.cleared_by else masker.value(call.arguments))
    sent = masker.text(request.raw_arguments)
    if admission.outcome.status in REFUSED:  # Refused calls keep little, so a flood of them cannot fill the disk.
        sent = shortened(sent, MAX_REFUSED_CHARS)
        arguments = arguments if len(arguments or "") <= MAX_REFUSED_CHARS else None
    raw_arguments, raw_arguments_form = without_repeat(sent, arguments)
    return Opening(
        *structs.astuple(state_row(call, admission.outcome, answer)),
        at=call.at,
        seen=seen,
        guarded=may_loop and not (error and error.code in ("LOOP_DETECTED", "ALREADY_WAITING")),
        agent=caller.agent,
        skill=request.skill[:MAX_NAME_CHARS],
        version=answer.version,
        arm=admission.arm,
        is_action=bool(call.tool and call.definition.is_action),
        channel=request.channel,
        operator=request.operator,
        user=caller.user,
        verified=caller.verified,
        conversation=caller.conversation,
        message=message,
        tool_call_id=request.id,
        parent=place.workflow.id if place else None,
        step=place.index if place else None,
        attempt_of=call.attempt_of,
        trace_id=request.trace.id or None,
        context_keys=_json(masker.value(_paths_in(caller.context))) if caller.context else None,
        raw_arguments=raw_arguments,
        raw_arguments_form=raw_arguments_form,
        arguments=arguments,
        precheck=_json(_masked_fields(masker, admission.precheck, "verdict")) if admission.precheck else PASSED,
        key=repeats.key_digest(request) if admission.uses_key else None,
        fingerprint=repeats.fingerprint(request) if request.key and admission.uses_key else None,
        likeness=repeats.likeness(call, admission.outcome),
    )


def state_row(call: CheckedCall, outcome: Outcome, answer: Answer, *, handed: bool = True) -> State:
    """`handed` is false where a client-run call is `ready` but its agent has not been told so yet."""
    return masked_state(call, outcome, answer, handed)[0]


def masked_state(
    call: CheckedCall, outcome: Outcome, answer: Answer, handed: bool = True
) -> tuple[State, Masker, bool]:
    """Return the row's state, a masker that also knows the result's hidden values, and whether anything was masked."""
    state, masker, was_masked = State(call.id, outcome.status.value, _wait_s(call, outcome)), call.masker, False
    if outcome.status is Status.RUNNING:
        return state, masker, False  # Only the worker that runs it can finish it, so nothing more needs to be kept.
    shows_answer = True  # Whether the row's columns hold the answer just as the agent got it.
    if outcome.shaped_by and call.tool is read_result.TOOL:
        shows_answer = False
        # Log only which page was read. A copy of its content would escape the original call's masking and erasure.
        state.result = jsontext.dumps({name: outcome.value[name] for name in _PAGE_POSITION_FIELDS})
    elif outcome.shaped_by:
        # A result may repeat its own hidden values, as in {"card": "6222", "summary": "Paid with 6222"}.
        masker = masker.knowing(outcome.value)
        masked = outcome.value if masker is call.masker else masker.value(outcome.value)
        was_masked = masked is not outcome.value
        shows_answer = not was_masked
        shown = clip(outcome.shaped_by, masked).value if was_masked else answer.result
        state.result = jsontext.dumps(shown)
        if outcome.raw is None:
            state.raw_result = _cut_raw_result(state.result if shown is masked else jsontext.dumps(masked))
    elif outcome.raw:
        masker = masker.knowing(outcome.raw)
    if outcome.raw is not None:
        state.raw_result = _cut_raw_result(masker.text(outcome.raw[:_MASKED_CHARS]))
    if state.raw_result:
        state.raw_result, state.raw_result_form = without_repeat(state.raw_result, state.result)
    if outcome.error:
        fields = _masked_fields(masker, outcome.error.body(), "code")
        if outcome.duration_ms is not None:  # The skill ran, so the code may be its own.
            fields["code"] = masker.prose(fields["code"])
        error = cut_error(CallError(**fields), outcome).for_operators()
        state.error_code, state.error, was_masked = error.code, _json(error.body()), error != answer.error
    if outcome.question:
        question = cut_question(masker.prose(outcome.question.logged_message))
        state.confirmation = _json(confirmation_of(outcome.question, question))
    if answer.notes:
        notes = masker.value(answer.notes)
        shows_answer &= notes is answer.notes
        state.notes, was_masked = _json(notes), was_masked or bool(outcome.remark and notes is not answer.notes)
    state.fault, state.truncated = outcome.fault, answer.truncated
    state.duration_ms, state.open_s = outcome.duration_ms, outcome.open_s
    if outcome.tokens:
        state.tokens_in, state.tokens_out = outcome.tokens
    if state.wait_s is not None:
        state.sealed = Sealed(answer.body(), waiting_of(call, outcome.progress), answer.acted, handed).seal()
    elif was_masked or answer.acted or (call.request.key and (outcome.joined or not shows_answer)):
        state.sealed = Sealed(answer.body(), acted=answer.acted, joined=outcome.joined).seal()
    return state, masker, was_masked


def _wait_s(call: CheckedCall, outcome: Outcome) -> float | None:
    """How long the call may stay in its status, or None if it has ended."""
    if outcome.question:
        return outcome.question.ttl_s
    if call.is_long and call.awaits_runner and outcome.status is Status.RUNNING:
        return _HAND_OVER_S
    return call.time_left_s + GRACE_S if outcome.status in (Status.RUNNING, Status.READY) else None


def waiting_of(call: CheckedCall, progress: Progress | None = None) -> Waiting:
    caller, watcher = call.request.caller, call.request.watcher
    return Waiting(
        user=caller.user,
        conversation=caller.conversation,
        context=dict(caller.context),
        traceparent=call.request.trace.parent,
        tracestate=call.request.trace.state,
        arguments=call.arguments,
        time_left_s=call.time_left_s,
        since=time.time(),
        scope=call.scope,
        progress=progress,
        temporary=None if call.tool and call.tool.number else call.definition.data(),
        hidden=sorted(call.masker.known.values),
        sign_in=caller.sign_in,
        credentials=dict(caller.credentials),
        is_long=call.is_long,
        can_ask=bool(call.is_long and watcher and watcher.can_ask),
    )


def _masked_fields(masker: Masker, fields: Mapping[str, Any], but: str) -> dict[str, Any]:
    """Mask one of our own objects without touching its keys, or the field `but`, which programs read."""
    return {name: value if name == but else masker.value(value) for name, value in fields.items()}


def _paths_in(context: Mapping[str, Any], prefix: str = "") -> list[str]:
    """List the paths in a context that have a value. The log can then show what is missing, and store no value."""
    found = []
    for name, value in islice(context.items(), MAX_CONTEXT_KEYS):
        if isinstance(value, dict) and value and prefix.count(".") < 2:
            found += _paths_in(value, f"{prefix}{name}.")
        elif value not in (None, "") and len(prefix + name) <= MAX_NAME_CHARS:
            found.append(prefix + name)
        if len(found) >= MAX_CONTEXT_KEYS:
            break
    return found[:MAX_CONTEXT_KEYS]


def _cut_raw_result(text: str) -> str:
    if len(text) <= MAX_RAW_RESULT_BYTES // 4:
        return text
    return text[:MAX_RAW_RESULT_BYTES].encode(errors="backslashreplace")[:MAX_RAW_RESULT_BYTES].decode(errors="ignore")


def _json(value: Any) -> str | None:
    return None if value is None else jsontext.dumps(value)
