"""The last stage: from an outcome to the answer that the agent gets, reduced to the chosen fields and cut to size."""

from dataclasses import replace
from typing import Any

from agents_app.pipeline.request import Answer
from agents_app.pipeline.values import CheckedCall, Outcome, Question
from skills_app.core.calls.clipping import clip
from skills_app.core.calls.vocabulary import CallError, Status

MAX_ERROR_CHARS = 2000
MAX_QUESTION_CHARS = 4000


def answer_for(call: CheckedCall, outcome: Outcome) -> Answer:
    request, version = call.request, call.tool.number if call.tool else None
    answer = Answer(call.id, request.id, request.skill, version, outcome.status, notes=call.notes)
    if outcome.shaped_by:
        clipped = clip(outcome.shaped_by, outcome.value)
        answer.result, answer.truncated = clipped.value, clipped.truncated
        answer.notes = call.notes + outcome.notes + clipped.notes
    if outcome.error:
        answer.error = cut_error(outcome.error, outcome)
        answer.acted = call.scope.acted if call.scope else []
    if question := outcome.question:
        answer.arguments, answer.confirmation = question.arguments, confirmation_of(question, question.message)
        answer.asks_again = call.was_decided
    elif outcome.status is Status.READY:
        answer.arguments = call.arguments
    return answer


def confirmation_of(question: Question, message: str) -> dict[str, Any]:
    return {"call_id": question.call_id, "message": message, "confirm_by": question.confirm_by}


def cut_question(text: str) -> str:
    return text if len(text) <= MAX_QUESTION_CHARS else text[:MAX_QUESTION_CHARS] + "…"


def cut_error(error: CallError, outcome: Outcome) -> CallError:
    """Once a skill has run, its error may quote an answer of any length."""
    if outcome.duration_ms is None:
        return error
    return replace(error, message=error.message[:MAX_ERROR_CHARS], action=error.action[:MAX_ERROR_CHARS])
