"""Logs and answers a call that has run. Whatever goes wrong here, both must still say that it ran."""

import logging
from functools import partial

from agents_app.call_log.writing.records import State
from agents_app.call_log.writing.writer import call_log
from agents_app.pipeline import batches, errors, spans
from agents_app.pipeline.request import Answer
from agents_app.pipeline.results import attachments
from agents_app.pipeline.results.answers import answer_for
from agents_app.pipeline.rows import MAX_NAME_CHARS, masked_state
from agents_app.pipeline.values import CheckedCall, Outcome
from skills_app import tracing
from skills_app.core.budget import work_for
from skills_app.core.calls.vocabulary import CallError
from skills_app.core.values import jsontext
from skills_app.offload import threads

logger = logging.getLogger(__name__)


async def finish(call: CheckedCall, outcome: Outcome, *, is_late: bool = False) -> Answer:
    """Log how the call ended, and return its answer. Set `is_late` if it timed out earlier, and so has a span."""
    answer, state = await answer_and_row(call, outcome)
    await call_log.finish(state)
    log_call(call, answer, outcome.duration_ms)
    if tracing.tracer and not is_late:
        spans.record(tracing.tracer, call, state)
    return answer


async def answer_and_row(call: CheckedCall, outcome: Outcome) -> tuple[Answer, State]:
    """Make the answer and the log's row. Files and the whole of a cut result are stored first, so both can be read."""
    agent, outcome = call.request.caller.agent, batches.within_share(call, outcome)
    call.budget.loop_work -= work_for(outcome.raw or outcome.value)
    if outcome.is_large or call.budget.loop_work <= 0:
        answer, state, attached = await threads.in_thread(agent, _prepare, call, outcome)
    else:
        answer, state, attached = _prepare(call, outcome)
    if attached:
        try:
            await attachments.keep(call, attached)
        except Exception:
            logger.exception("A result's attachments could not be stored", extra={"call_id": call.id})
            return (await threads.in_thread(agent, partial(_prepare, call, outcome, can_keep=False)))[:2]
        if answer.whole:
            answer.whole = None  # It is stored now. A batch would otherwise keep every whole result in memory.
            await attachments.list_read_result(call.request)
    return answer, state


def _prepare(
    call: CheckedCall, outcome: Outcome, *, can_keep: bool = True
) -> tuple[Answer, State, list[attachments.Row]]:
    """If the result cannot be shaped or masked, the answer and the row leave it out but keep the true status."""
    try:
        answer = answer_for(call, outcome, can_keep=can_keep)
        if answer.files and not can_keep:
            answer.notes = [*answer.notes, errors.FILES_NOT_KEPT]
        state, masker, was_masked = masked_state(call, outcome, answer)
        has_more = can_keep and (answer.files or answer.whole)
        return answer, state, list(attachments.rows_for(answer, masker, was_masked)) if has_more else []
    except Exception:
        logger.exception("A result could not be prepared", extra={"call_id": call.id})
    error = outcome.error and CallError(outcome.error.code, errors.NO_RESULT, errors.TELL)
    bare = Outcome(outcome.status, error, fault=outcome.fault, duration_ms=outcome.duration_ms, open_s=outcome.open_s)
    answer = answer_for(call, bare)
    answer.notes = [] if error else [errors.NO_RESULT]
    state = State(call.id, bare.status.value, fault=bare.fault, duration_ms=bare.duration_ms, open_s=bare.open_s)
    state.notes = jsontext.dumps(answer.notes)
    if error:
        state.error_code, state.error = error.code, jsontext.dumps(error.body())
    return answer, state, []


def log_call(call: CheckedCall, answer: Answer, duration_ms: float | None) -> None:
    """Write one line to the server's output. This is separate from the call log in Postgres."""
    if logger.isEnabledFor(logging.INFO):
        facts = {name: getattr(answer, name) for name in ("call_id", "skill", "version", "status")}
        facts["skill"] = answer.skill[:MAX_NAME_CHARS]
        logger.info("call", extra=facts | {"agent": call.request.caller.agent, "duration_ms": duration_ms})
