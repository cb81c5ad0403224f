"""Finding skills in the store, for the console's list and the management API."""

import unicodedata
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from skills_app.core.values.jsontext import storable
from skills_app.models import Skill
from skills_app.models.skills import EVERYONE

_IN_USE = Q(archived=False)
STATES = {
    "": _IN_USE,
    "on": _IN_USE & Q(enabled=True),
    "off": _IN_USE & Q(enabled=False),
    "rollout": _IN_USE & Q(rollout__isnull=False),
    "archived": Q(archived=True),
}
_SEARCHED = ("name", "shown__title", "shown__description", "shown__group", "shown__tags")
_MAX_WORDS = 10


@dataclass(frozen=True)
class SkillFilter:
    q: str = ""
    """Words that must each appear somewhere. Parts of words count, since Chinese has no spaces."""
    state: str = ""
    group: str = ""
    agent: str = ""
    executor: str = ""
    connection: str = ""


def find_skills(wanted: SkillFilter) -> QuerySet[Skill]:
    conditions = [STATES.get(wanted.state, _IN_USE), *map(_mentions, storable(wanted.q).split()[:_MAX_WORDS])]
    if wanted.group:
        conditions.append(Q(shown__group=storable(wanted.group)))
    if wanted.agent:
        conditions.append(Q(allowlist__overlap=[storable(wanted.agent), EVERYONE]))
    if wanted.executor:
        conditions.append(Q(shown__executor=storable(wanted.executor)))
    if wanted.connection:
        conditions.append(Q(shown__connections__contains=[storable(wanted.connection)]))
    return Skill.objects.filter(*conditions).order_by("name")


def state_counts() -> dict[str, int]:
    return Skill.objects.aggregate(**{f"is_{state}": Count("id", filter=test) for state, test in STATES.items()})


def _mentions(word: str) -> Q:
    # A Chinese keyboard may type full-width letters.
    spellings = {word, unicodedata.normalize("NFKC", word)}
    return Q(*((f"{field}__icontains", spelling) for field in _SEARCHED for spelling in spellings), _connector=Q.OR)
