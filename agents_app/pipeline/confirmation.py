"""Which calls wait for a person, and what that person is asked."""

import re
from typing import Any

from agents_app.pipeline import outcomes
from agents_app.pipeline.flight import Flight
from skills_app.core import jsontext, paths
from skills_app.core.call import Status
from skills_app.core.cel import EvaluationError, compile_expression
from skills_app.core.definition import Definition
from skills_app.core.definition_checks import PLACEHOLDER
from skills_app.core.precheck import rule_variables

MAX_QUESTION_CHARS = 4000


def needed(flight: Flight) -> bool:
    definition = flight.definition
    if definition.is_action and flight.request.channel == "playground":
        return True
    if definition.confirmation_policy != "on_risk":
        return definition.confirmation_policy == "always"
    try:
        variables = rule_variables(flight.arguments or {}, flight.request.caller)
        return compile_expression(definition.risk or "true").test(variables)
    except EvaluationError:
        return True


def hold(flight: Flight) -> None:
    definition, answer = flight.definition, flight.answer
    flight.end(Status.AWAITING_CONFIRMATION, outcomes.held(definition.confirm_by))
    flight.held_for_s = definition.confirmation_ttl_s
    flight.shown_question = _question(definition, flight.redactor.value(flight.arguments))
    answer.arguments = flight.arguments
    answer.confirmation = {
        "call_id": answer.call_id,
        "message": _question(definition, flight.arguments),
        "confirm_by": definition.confirm_by,
    }


def _question(definition: Definition, arguments: Any) -> str:
    def spell(placeholder: re.Match[str]) -> str:
        try:
            return jsontext.as_text(paths.pick(arguments, placeholder[1]))
        except LookupError:
            return "—"

    if definition.confirmation_message:
        question = PLACEHOLDER.sub(spell, definition.confirmation_message)
    else:
        question = f"{definition.title} {jsontext.dumps(arguments)}" if arguments else definition.title
    return question if len(question) <= MAX_QUESTION_CHARS else question[:MAX_QUESTION_CHARS] + "…"
