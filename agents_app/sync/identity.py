"""Matches each skill in a file with a stored skill, or chooses a name for it."""

from collections import defaultdict
from collections.abc import Iterable

from agents_app.models.imports import Origin
from agents_app.sync.items import Item
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.names import RESERVED_NAMES
from skills_app.files.found import Found, Note, Reading
from skills_app.files.naming import candidates, is_safe
from skills_app.models import Skill

Key = tuple[str, str]
"""The connection, and the name in the file."""


def identify(reading: Reading, team: str) -> list[Item]:
    """Match the file's skills with the team's stored ones. A skill keeps the name that its first import gave it."""
    unique = _without_repeats(reading)
    origins = _origins(unique, team)
    names = {key: history[-1].skill.name for key, history in origins.items()}
    namer = _Namer(set(names.values()), [found for key, found in unique.items() if key not in names], team)
    for key in sorted(unique.keys() - names.keys(), key=lambda key: (not is_safe(key[1]), key)):
        names[key] = namer.name(unique[key])
    own = Skill.objects.filter(team=team).select_related("shown", "rollout__version")
    skills = own.in_bulk(names.values(), field_name="name")
    return [Item(found, names[key], skills.get(names[key]), origins.get(key, [])) for key, found in unique.items()]


def key_of(found: Found) -> Key:
    """The name is spelled as Postgres stores it, because it is compared with stored names."""
    return found.connection, storable(found.original)


def _without_repeats(reading: Reading) -> dict[Key, Found]:
    unique: dict[Key, Found] = {}
    for found in reading.found:
        if (first := unique.setdefault(key_of(found), found)) is not found:
            reason = Text("{source} already has the name {name}.", source=first.source, name=found.original)
            reading.skipped.append(Note(found.source, reason))
    return unique


def _origins(keys: Iterable[Key], team: str) -> dict[Key, list[Origin]]:
    wanted = set(keys)
    rows = Origin.objects.filter(connection__in={key[0] for key in wanted}, original__in={key[1] for key in wanted})
    histories = defaultdict(list)
    for origin in rows.filter(skill__team=team).select_related("skill").order_by("id"):
        if (key := (origin.connection, origin.original)) in wanted:
            histories[key].append(origin)
    return histories


class _Namer:
    def __init__(self, claimed: set[str], waiting: list[Found], team: str) -> None:
        self._team = team
        self._claimed = claimed | RESERVED_NAMES
        columns = ("name", "team", "shown__title", "shown__connections")
        self._stored = {name: rest for name, *rest in Skill.objects.values_list(*columns)} if waiting else {}
        self._originals: dict[str, set[str]] = defaultdict(set)
        for name, original in Origin.objects.values_list("skill__name", "original") if waiting else ():
            self._originals[name].add(original)

    def name(self, found: Found) -> str:
        name = next(name for name in candidates(found) if name not in self._claimed and self._may_use(found, name))
        self._claimed.add(name)
        if name != found.original and is_safe(found.original):
            reason = Text(
                "The name {taken} is another skill's, so this one is {name}.", taken=found.original, name=name
            )
            found.warnings.append(reason)
        return name

    def _may_use(self, found: Found, name: str) -> bool:
        """Whether the name is free, or belongs to the same skill that the file describes."""
        if name not in self._stored or (found.authored and name == found.original):
            return True
        team, title, connections = self._stored[name]
        if team != self._team or self._originals[name] - {name, found.original}:
            return False
        if found.connection:
            return found.connection in connections
        return found.original in (name, title)
