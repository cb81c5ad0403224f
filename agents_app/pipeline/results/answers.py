"""The last stage: from an outcome to the answer that the agent gets, reduced to the chosen fields and cut to size."""

from dataclasses import replace
from typing import Any

from agents_app.pipeline.request import Answer
from agents_app.pipeline.values import CheckedCall, Outcome, Question
from skills_app.core.calls import paging
from skills_app.core.calls.clipping import Clipped, clip, within
from skills_app.core.calls.cursors import cursor_labels
from skills_app.core.calls.cuts import row_of
from skills_app.core.calls.files import MAX_FILES, TEXTS
from skills_app.core.calls.vocabulary import CallError, Channel, Status
from skills_app.core.connections.headers import leads_onward
from skills_app.core.definition.fields import Definition

MAX_ERROR_CHARS = 2000
MAX_QUESTION_CHARS = 4000
ALSO_SAID = "The tool also said: "
_NOT_CHOSEN = "The tool also sent text, which is left out because this skill shows only chosen fields."


def answer_for(call: CheckedCall, outcome: Outcome, *, can_keep: bool = True) -> Answer:
    """Set `can_keep` to False if a cut result cannot be stored. The answer then does not offer `read_result`."""
    request, version = call.request, call.tool.number if call.tool else None
    answer = Answer(call.id, request.id, request.skill, version, outcome.status, notes=call.notes)
    if outcome.shaped_by:
        clipped = clip(outcome.shaped_by, outcome.value)
        answer.result, answer.truncated = clipped.value, clipped.truncated
        answer.notes = call.notes + outcome.notes
        if clipped.truncated or outcome.remark:
            # No model reads the answer of a step or of a replay.
            keep = can_keep and not call.place and request.channel is not Channel.REPLAY
            _add_remark_and_paging_notes(answer, outcome, outcome.shaped_by, clipped, keep)
    if outcome.files:
        _add_files(answer, outcome)
    if outcome.error:
        answer.error = cut_error(outcome.error, outcome)
        answer.acted = call.scope.acted if call.scope else []
    if question := outcome.question:
        answer.arguments, answer.confirmation = question.arguments, confirmation_of(question, question.message)
        answer.asks_again = call.was_decided
    elif outcome.status is Status.READY:
        answer.arguments = call.arguments
    return answer


def _add_remark_and_paging_notes(
    answer: Answer, outcome: Outcome, shape: Definition, clipped: Clipped, keep: bool
) -> None:
    """Add the text that came beside the result, and say what was cut and how to read it."""
    call_id, cuts, notes = answer.call_id if keep else None, clipped.cuts, answer.notes
    headers = [note for note in notes if leads_onward(note)] if cuts and not row_of(cuts[0].trail) else []
    answer.notes = [note for note in notes if note not in headers]
    remark = outcome.remark
    if remark and shape.output_fields:  # The text may repeat the very fields that the model must not see.
        answer.notes.append(_NOT_CHOSEN)
        remark = ""
    elif remark:
        said = within(remark, None, shape.max_chars)
        answer.notes.append(ALSO_SAID + said)
        if said is not remark:
            answer.truncated = True
            answer.notes.append(paging.note_on_remark(len(said) - 1, len(remark), call_id))
    if not answer.truncated:
        return
    answer.notes += paging.notes_on(cuts, call_id)
    if clipped.had_cursors or headers:
        answer.notes.append(paging.WITHHELD if keep else paging.DROPPED)
    if keep:
        answer.notes.append(paging.OR_NARROW)
        value, labels = clipped.whole if cuts else clipped.value, cursor_labels(shape.output_labels)
        answer.whole = paging.Whole(value, shape.max_results, shape.max_chars, remark, headers, labels)


def _add_files(answer: Answer, outcome: Outcome) -> None:
    files, shape = outcome.files, outcome.shaped_by
    if shape and shape.output_fields:  # These may repeat the very fields that the model must not see.
        files = [file for file in files if file.kind not in (*TEXTS, "meta")]
    if answer.truncated or len(files) > MAX_FILES or (shape and shape.output_labels):
        files = [file for file in files if file.kind != "block"]  # The blocks no longer add up to the result.
    answer.files = dict(enumerate(files[:MAX_FILES], 1))
    if len(files) > MAX_FILES:
        answer.notes = [*answer.notes, f"Only the first {MAX_FILES} of {len(files)} files are kept."]


def confirmation_of(question: Question, message: str) -> dict[str, Any]:
    return {"call_id": question.call_id, "message": message, "confirm_by": question.confirm_by}


def cut_question(text: str) -> str:
    return text if len(text) <= MAX_QUESTION_CHARS else text[:MAX_QUESTION_CHARS] + "…"


def cut_error(error: CallError, outcome: Outcome) -> CallError:
    """Once a skill has run, its error may quote an answer of any length."""
    if outcome.duration_ms is None:
        return error
    return replace(error, message=error.message[:MAX_ERROR_CHARS], action=error.action[:MAX_ERROR_CHARS])
