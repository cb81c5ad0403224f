"""Which calls wait for a person, and what that person is asked."""

import re
from typing import Any

from agents_app.pipeline import errors
from agents_app.pipeline.results.answers import cut_question
from agents_app.pipeline.values import CheckedCall, Outcome, Question, go_ahead
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.budget import OverBudget
from skills_app.core.calls.conditions import rule_holds
from skills_app.core.calls.vocabulary import Status
from skills_app.core.cel import EvaluationError
from skills_app.core.definition.checks import PLACEHOLDER
from skills_app.core.definition.fields import Definition
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext, paths


def may_be_needed(call: CheckedCall) -> bool:
    return call.definition.confirmation_policy != "never" or call.request.channel.is_experiment


def hold_or_go_ahead(snapshot: Snapshot, call: CheckedCall) -> Outcome:
    return _hold(snapshot, call) if _is_needed(call) else go_ahead(call)


def _is_needed(call: CheckedCall) -> bool:
    definition = call.definition
    if definition.is_action and call.request.channel.is_experiment:
        return True
    if definition.confirmation_policy != "on_risk":
        return definition.confirmation_policy == "always"
    try:
        return rule_holds(definition.risk or "true", definition, call.arguments or {}, call.request.caller)
    except (EvaluationError, OverBudget):
        return True


def _hold(snapshot: Snapshot, call: CheckedCall) -> Outcome:
    definition, confirm_by = call.definition, _who_confirms(snapshot, call)
    logged = call.masker.value(call.arguments)
    # The user may be shown a `sensitive` value where the skill's author asks for it, but never a credential.
    shown = Masker().knowing(dict(call.request.caller.context)).value(call.arguments)
    message = cut_question(_question_text(definition, shown if definition.confirmation_message else logged))
    question = Question(
        call.id, confirm_by, message, _question_text(definition, logged), call.arguments, definition.confirmation_ttl_s
    )
    return Outcome(Status.AWAITING_CONFIRMATION, errors.held(confirm_by), question=question)


def _who_confirms(snapshot: Snapshot, call: CheckedCall) -> str:
    """If a served version needs an operator's approval, so does any other version that the playground runs."""
    skill = snapshot.skills.get(call.request.skill)
    served = skill.tools if skill and call.request.version is not None else []
    return "operator" if any(t.definition.confirm_by == "operator" for t in served) else call.definition.confirm_by


def _question_text(definition: Definition, arguments: Any) -> str:
    def spell(placeholder: re.Match[str]) -> str:
        try:
            return jsontext.as_text(paths.pick(arguments, placeholder[1]))
        except LookupError:
            return "—"

    if definition.confirmation_message:
        return PLACEHOLDER.sub(spell, definition.confirmation_message)
    chosen = {name: value for name, value in (arguments or {}).items() if name not in definition.bind}
    return f"{definition.title} {jsontext.dumps(chosen)}" if chosen else definition.title
