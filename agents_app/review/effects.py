"""What a transaction has done to what callers get, found by comparing the store before and after it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from agents_app.agents.settings import AgentSettings
from agents_app.models import Watch
from agents_app.review import narrowing
from agents_app.review.state import Row, State
from skills_app import encryption
from skills_app.accounts.policy import Thing
from skills_app.connections.editing import connection_diff
from skills_app.core.connections.unsealed import SECRET_FIELDS
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.values.names import EVERYONE
from skills_app.models import AuditRecord, Version
from skills_app.skills.version_writes import shown_files


class Release(BaseModel):
    """A version that callers get for the first time, as the live one or as the candidate."""

    version: int
    baseline: int | None
    """The live version that `changes` compares it with."""
    changes: list[FieldChange]


class Effect(BaseModel):
    """What happens to one thing. It holds no secret."""

    key: str
    thing: Thing
    name: str
    teams: list[str]
    """Its team, or both teams if it moves."""
    is_new: bool
    changes: list[FieldChange]
    widens: bool
    """Whether any of this widens or alters what callers get."""
    takes_away: bool
    """Whether it also switches off, archives or revokes, which then waits with the rest."""
    releases: list[Release] = []
    allowlist: list[str] = []
    """A skill's allowlist afterwards, with the agents that its group admits."""
    override: str = ""
    """An admin's reason for passing the gate."""


def key_of(thing: Thing, name: str) -> str:
    return f"{thing}:{name}"


class Comparison:
    def __init__(self, before: State, after: State, records: Iterable[AuditRecord]) -> None:
        self._before, self._after = before, after
        self._differing = after.differing_from(before)
        overrides = (record for record in records if record.action == "gate.override")
        self._overrides = {record.skill: record.after["reason"] for record in overrides if record.after}
        names = [name for thing, name in self._differing if thing is Thing.SKILL]
        skills = [state.rows.get((Thing.SKILL, name)) for state in (before, after) for name in names]
        self._versions = Version.objects.in_bulk({id for row in skills if row for id in _served(row) if id})
        self._watched = set(Watch.objects.filter(skill__name__in=names).values_list("skill__name", flat=True))

    def touched(self) -> list[str]:
        """The keys of everything that changed in any way. Saving a version counts as changing its skill."""
        return [key_of(*key) for key in self._differing]

    def effects(self) -> list[Effect]:
        return [effect for key in self._differing if (effect := self._effect(*key)).changes]

    def _effect(self, thing: Thing, name: str) -> Effect:
        old, new = (state.rows.get((thing, name), {}) for state in (self._before, self._after))
        if thing is Thing.CONNECTION:
            changes = connection_diff(_connection(old), _connection(new))
        else:
            changes = changed_fields(self._settings(thing, old), self._settings(thing, new))
        if not old:
            changes = [change for change in changes if change.after not in ("", [], False) or change.field == "enabled"]
        changes = [change for change in changes if change.field != "name" and (change.field != "team" or (old and new))]
        if thing is Thing.AGENT and not old and self._gets_skills(new):
            # Such an agent needs review. Otherwise someone could avoid the review of switching an agent on, or of
            # raising its limits, by creating a copy of it.
            changes.append(FieldChange("gets_skills_open_to_all", False, True))
        narrow = [self._narrows(thing, change, old, new) for change in changes]
        effect = Effect(
            key=key_of(thing, name),
            thing=thing,
            name=(new or old)["name"],
            teams=list(dict.fromkeys(row["team"] for row in (old, new) if row)),
            is_new=not old,
            changes=changes,
            widens=bool(new) and (not all(narrow) if old else _new_one_widens(thing, new, changes)),
            takes_away=bool(old) and any(map(_takes_away, changes)),
        )
        if thing is Thing.SKILL:
            self._add_releases(effect, old, new)
        return effect

    def _gets_skills(self, agent: Row) -> bool:
        return AgentSettings.model_validate(agent["data"]).enabled and self._after.serves_whole(agent["team"])

    def _settings(self, thing: Thing, row: Row) -> Row:
        """The row under the names that the API gives its fields."""
        if thing is Thing.AGENT:
            return _without(row, "data") | AgentSettings.model_validate(row.get("data", {})).model_dump()
        if thing is not Thing.SKILL or not row:
            return row
        live, candidate = (self._versions[id].number if id else None for id in _served(row))
        rollout = row["rollout"] and row["rollout"] | {"version": candidate}
        return _without(row, "id", "revision", "live") | {"live_version": live, "rollout": rollout}

    def _narrows(self, thing: Thing, change: FieldChange, old: Row, new: Row) -> bool:
        if not (old and new):
            return False
        if (thing, change.field) == (Thing.SKILL, "allowlist"):
            return narrowing.only_revokes(change, old["team"], self._before.team_of_agent)
        if (thing, change.field) == (Thing.SKILL, "group_agents") and not any(_served(new)):
            return True  # An unreleased skill's draft has named another group. Releasing it needs review.
        if (thing, change.field) == (Thing.SKILL, "live_version"):
            return narrowing.is_true_rollback(self._versions.get(old["live"]), self._versions.get(new["live"]))
        return narrowing.narrows(thing, change)

    def _add_releases(self, effect: Effect, old: Row, new: Row) -> None:
        effect.allowlist = list(dict.fromkeys(new["allowlist"] + new["group_agents"]))
        effect.override = self._overrides.get(effect.name, "")
        old_live, new_live, candidate = (self._versions.get(id or 0) for id in (old.get("live"), *_served(new)))
        if new_live and new_live != old_live:
            effect.releases.append(_release(new_live, old_live))
            if old_live and effect.name not in self._watched and not narrowing.is_true_rollback(old_live, new_live):
                effect.changes.append(FieldChange("guard", True, False))
        if candidate and new["rollout"] != old.get("rollout"):
            effect.releases.append(_release(candidate, new_live))


def _new_one_widens(thing: Thing, row: Row, changes: list[FieldChange]) -> bool:
    match thing:
        case Thing.SKILL:
            return any(_served(row))
        case Thing.AGENT:
            return any(change.field not in narrowing.FREE_FOR_A_NEW_AGENT for change in changes)
        case Thing.CONNECTION:  # It takes the place of a deleted one, which archived skills still name.
            return Version.objects.filter(connections__contains=[row["name"]], skill__archived=True).exists()
    return not all(narrowing.narrows(thing, change) for change in changes)


def _takes_away(change: FieldChange) -> bool:
    if change.field in ("allowlist", "group_agents"):
        return bool(set(change.before) - set(change.after or ())) and EVERYONE not in (change.after or ())
    return (change.field, change.after) in (("enabled", False), ("archived", True))


def _served(skill: Row) -> tuple[int | None, int | None]:
    """The ids of the live version and of the candidate."""
    return skill["live"], skill["rollout"]["version"] if skill["rollout"] else None


def _release(version: Version, baseline: Version | None) -> Release:
    if baseline is None:
        changes = changed_fields({}, version.definition.authored() | _files(version))
    elif baseline.bundle_id == version.bundle_id:
        changes = changed_fields(baseline.data, version.data)
    else:
        changes = changed_fields(baseline.data | _files(baseline), version.data | _files(version))
    return Release(version=version.number, baseline=baseline.number if baseline else None, changes=changes)


def _files(version: Version) -> dict[str, str]:
    return shown_files(version.bundle.contents()) if version.bundle else {}


def _connection(row: Row) -> Row:
    """The connection's settings with its real secrets, which are left out if the secret key has changed."""
    settings = _without(row, "sealed", "header_names", "query_names", "env_names", *SECRET_FIELDS)
    with suppress(encryption.WrongKey):
        settings |= encryption.unseal(row["sealed"]) if row else {}
    return settings


def _without(row: Mapping[str, Any], *fields: str) -> Row:
    return {field: value for field, value in row.items() if field not in fields}
