"""What the drafting model is shown. It is built from the studied cases alone, never from the held-out ones."""

from collections import Counter
from typing import Any

from django.db.models import Q

from agents_app.call_log.statistics.selectors import mistakes
from agents_app.models import TestCase
from agents_app.models.improvements import Improvement
from skills_app.accounts.actor import SYSTEM
from skills_app.accounts.ownership import shared_with
from skills_app.core.definition.fields import Definition
from skills_app.core.evaluations.scoring import Answer
from skills_app.core.masking.masker import Masker
from skills_app.core.text import shortened
from skills_app.core.values import jsontext
from skills_app.models import Skill

_MAX_SHOWN_CHARS = 1000


def gather(improvement: Improvement) -> dict[str, Any]:
    definition = improvement.baseline.definition
    failed = _failed_cases(improvement)
    names = {name for case, answer in failed for name in (case.skill, answer.skill)} - {definition.name}
    team = improvement.skill.team_id
    known = Skill.objects.filter(Q(team=team) | (shared_with([team]) & Q(live__isnull=False)), name__in=names)
    others = [skill.current.definition for skill in known.select_related("shown")]
    masker = Masker([path for each in (definition, *others) for path in each.sensitive])
    return {
        "tool": {
            "name": definition.name,
            "description": definition.description,
            "parameters": definition.visible_parameters,
        },
        "confused_with": {other.name: shortened(other.description, _MAX_SHOWN_CHARS) for other in others},
        "failed_cases": [_shown(case, answer, masker) for case, answer in failed],
        "wrong_arguments": _wrong_arguments(definition),
    }


def _failed_cases(improvement: Improvement) -> list[tuple[TestCase, Answer]]:
    """The skill's own cases that went wrong, and the other cases for which the model wrongly called this skill."""
    rows = improvement.cases.filter(held_out=False).select_related("case").order_by("id")
    answered = [(row.case, Answer(**row.answers[0])) for row in rows if row.answers]
    return [
        (case, answer)
        for case, answer in answered
        if not answer.error
        and improvement.skill.name in (case.skill, answer.skill)
        and (answer.skill != case.skill or answer.arguments_right is False)
    ]


def _shown(case: TestCase, answer: Answer, masker: Masker) -> dict[str, str | None]:
    """A typed case may hold a sensitive value. It is masked in the arguments, and wherever else it is repeated."""
    masker = masker.knowing(case.arguments)
    texts = {
        "message": masker.text(case.message),
        "expected_tool": case.skill,
        "expected_arguments": jsontext.dumps(masker.value(case.arguments)) if case.arguments else "",
        "called_tool": answer.skill,
        "called_arguments": masker.text(answer.arguments or ""),
    }
    return {name: shortened(text, _MAX_SHOWN_CHARS) or None for name, text in texts.items()}


def _wrong_arguments(definition: Definition) -> dict[str, dict[str, int]]:
    """How often real calls got each parameter wrong, the commonest first. Only counts, so no logged value is sent."""
    counts: dict[str, Counter[str]] = {}
    for row in mistakes(SYSTEM, definition.name):
        if row.parameter in definition.visible_parameters.get("properties", {}):
            found = {"rejected": row.rejected, "missing": row.needs_input, "repaired": row.repaired}
            counts.setdefault(row.parameter, Counter()).update(found)
    return {parameter: dict(count) for parameter, count in counts.items()}
