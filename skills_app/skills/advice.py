"""Lints a definition: by itself, against the other skills' descriptions, and against its live version."""

from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest

from django.db.models import Q

from skills_app.accounts.actor import Actor
from skills_app.core.definition.fields import Definition
from skills_app.core.formats import render_tool
from skills_app.core.lint.breaking_changes import breaking_changes
from skills_app.core.lint.wording import Finding, lint
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.names import EVERYONE, is_agent_entry
from skills_app.core.values.tokens import estimate_tokens
from skills_app.core.values.words import terms
from skills_app.models import Skill
from skills_app.skills.selectors import visible_skills

TOO_CLOSE = 0.7
_COMPARED_CHARS = 1024
# Nearly every good description has these words, so sharing them does not make two descriptions alike.
_COMMON_TERMS = frozenset(terms("when user asks wants use this 当用户询问 时 用于 的"))


@dataclass(frozen=True)
class Advice:
    tokens: int
    findings: list[Finding]


def advise(actor: Actor, definition: Definition) -> Advice:
    tokens = estimate_tokens(jsontext.dumps(render_tool(definition, "openai")))
    skill = visible_skills(actor).select_related("live").filter(name=definition.name).first()
    breaking = breaking_changes(skill.live.definition, definition) if skill and skill.live else []
    return Advice(tokens, [*breaking, *_close_siblings(actor, definition, skill), *lint(definition, tokens)])


def _close_siblings(actor: Actor, definition: Definition, skill: Skill | None) -> list[Finding]:
    """Finds near-identical descriptions among the skills that an agent may be offered together with this one."""
    siblings = visible_skills(actor).filter(archived=False).exclude(name=definition.name)
    if skill:
        siblings = siblings.filter(team=skill.team_id)
    if skill and skill.open_to and all(map(is_agent_entry, skill.open_to)):
        named = Q(allowlist__overlap=[*skill.open_to, EVERYONE])
        siblings = siblings.filter(named | Q(group_agents__overlap=skill.open_to))
    own = set(_terms(definition.description[:_COMPARED_CHARS]))
    likeness = (
        (_likeness(own, _terms(description[:_COMPARED_CHARS])), name)
        for name, description in siblings.values_list("name", "shown__description")
    )
    return [
        Finding(
            "close_sibling",
            "description",
            Text("This description is very close to that of {name}. Say when to use which.", name=name),
        )
        for score, name in nlargest(3, likeness)
        if score >= TOO_CLOSE
    ]


@lru_cache(maxsize=12_000)
def _terms(description: str) -> tuple[str, ...]:
    return tuple(set(terms(description)) - _COMMON_TERMS)


def _likeness(own: set[str], other: tuple[str, ...]) -> float:
    """Dice's coefficient: 0 if the two share no term, and 1 if they have the same terms."""
    return 2 * len(own.intersection(other)) / (len(own) + len(other) or 1)
