"""The filters that the console's list and the management API offer for skills."""

import unicodedata
from dataclasses import dataclass

from django.db.models import Q

from skills_app.accounts.ownership import open_to_agent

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
    team: str = ""

    def conditions(self) -> list[Q]:
        conditions = [STATES.get(self.state, _IN_USE), *mentions_all(self.q)]
        if self.group:
            conditions.append(Q(shown__group=self.group))
        if self.agent:
            conditions.append(open_to_agent(self.agent))
        if self.executor:
            conditions.append(Q(shown__executor=self.executor))
        if self.connection:
            conditions.append(Q(shown__connections__contains=[self.connection]))
        if self.team:
            conditions.append(Q(team=self.team))
        return conditions


def mentions_all(words: str, fields: tuple[str, ...] = _SEARCHED) -> list[Q]:
    """The conditions that each of the words appears in one of these fields."""
    return [_mentions(word, fields) for word in words.split()[:_MAX_WORDS]]


def _mentions(word: str, fields: tuple[str, ...]) -> Q:
    # A Chinese keyboard may type full-width letters.
    spellings = {word, unicodedata.normalize("NFKC", word)}
    return Q(*((f"{field}__icontains", spelling) for field in fields for spelling in spellings), _connector=Q.OR)
