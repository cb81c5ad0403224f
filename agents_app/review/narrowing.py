"""The changes that never wait for review, because they only take something away or back. Every other change waits."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from agents_app.releases import gate
from skills_app.accounts.policy import Thing
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.values.names import TEAM_PREFIX, spelled_out
from skills_app.models import Skill, Version

Rule = Callable[[Any, Any], bool]

# These concern only the agent's own callers, and a new agent has none yet.
FREE_FOR_A_NEW_AGENT = frozenset(
    {"team", "description", "enabled", "rate_limit", "skill_limit", "find_skills", "mcp_search_only"}
    | {"connection", "model", "system_prompt", "max_turns", "time_zone", "extra_body", "sign_in_teams"}
)


def _anything(before: Any, after: Any) -> bool:
    return True


def _turned_on(before: Any, after: Any) -> bool:
    return bool(after)


def _turned_off(before: Any, after: Any) -> bool:
    return not after


def _lowered(before: int | None, after: int | None) -> bool:
    """None means that there is no limit."""
    return after is not None and (before is None or after < before)


def _fewer(before: Collection[str] | None, after: Collection[str] | None) -> bool:
    return set(after or ()) <= set(before or ())


def _fewer_unless_emptied(before: Collection[str], after: Collection[str]) -> bool:
    """Whether the list has narrowed, where an empty list allows everything."""
    return bool(after) and (not before or _fewer(before, after))


_ROLLOUT: Mapping[str, Rule] = {
    "percent": _lowered,
    "agents": _fewer,
    "users": _fewer,
    "guard": _turned_on,
    "ramp": _turned_off,
}


def _smaller_rollout(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> bool:
    if before is None or after is None:
        return after is None
    return all(_passes_rule(_ROLLOUT, change) for change in changed_fields(before, after))


_FIELDS: Mapping[Thing, Mapping[str, Rule]] = {
    Thing.SKILL: {
        "enabled": _turned_off,
        "archived": _turned_on,
        "require_evaluation": _turned_on,
        "group_agents": _fewer,
        "rollout": _smaller_rollout,
    },
    Thing.AGENT: {
        "description": _anything,
        "enabled": _turned_off,
        "rate_limit": _lowered,
        "sign_in": _turned_off,
        "sign_in_teams": _fewer_unless_emptied,
    },
    Thing.CONNECTION: {"max_concurrent": _lowered, "rate_limit": _lowered},
    Thing.GROUP: {"description": _anything, "keywords": _fewer, "agents": _fewer},
    Thing.TEAM: {"require_review": _turned_on},
}


def narrows(thing: Thing, change: FieldChange) -> bool:
    return _passes_rule(_FIELDS[thing], change)


def _passes_rule(rules: Mapping[str, Rule], change: FieldChange) -> bool:
    return change.field in rules and rules[change.field](change.before, change.after)


def only_revokes(change: FieldChange, team: str, team_of_agent: Callable[[str], str | None]) -> bool:
    """Whether the old allowlist of a skill of this team let in everyone whom the new one does."""
    before, after = ({spelled_out(entry, team) for entry in side} for side in change[1:])
    return all(entry in before or f"{TEAM_PREFIX}{team_of_agent(entry)}" in before for entry in after)


def is_true_rollback(earlier: Version | None, now: Version | None) -> bool:
    """Whether callers get back a version, or only a description, that was live before the one that they had."""
    if earlier is None or now is None:
        return False
    if gate.is_rollback(Skill(live=earlier), now):
        return True
    changed = [change.field for change in changed_fields(earlier.data, now.data)]
    once_live = Version.objects.filter(skill=now.skill_id, number__lt=earlier.number, retired_at__isnull=False)
    same_files = earlier.bundle_id == now.bundle_id
    return changed == ["description"] and same_files and once_live.filter(description=now.description).exists()
