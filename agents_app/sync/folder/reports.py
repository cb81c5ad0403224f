"""A plan as plain data, with whom each change affects and who caused each drift. It holds no secret."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents_app.call_log.statistics.selectors import health
from agents_app.models import AgentKey
from agents_app.releases.dependents import Dependents
from agents_app.sync.folder.kinds import AGENTS, CASE, CONNECTIONS, GROUPS, SKILL, SKILL_FIELDS
from agents_app.sync.folder.plan import Drift, Plan, Step
from agents_app.sync.folder.secrets import (
    HIDDEN,
    REPLACED,
    Vault,
    is_named_as_secret,
    is_secret_place,
    may_hold_key,
    shown,
    veiled,
)
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM, TEAM_PREFIX, spelled_out
from skills_app.core.values.three_way import Difference
from skills_app.files.config_yaml.typed_settings import Path
from skills_app.models import AuditRecord
from skills_app.notifications.events import GUARD_ROLLBACK, PUBLISH_ROLLBACK
from skills_app.skills.selectors import visible_skills

Report = dict[str, Any]

RECENT = timedelta(days=7)
_RELEASES = ("skill.publish", "skill.rollback", "rollout.set", "rollout.end", GUARD_ROLLBACK, PUBLISH_ROLLBACK)
_LOOKED_AT_RECORDS = 50


def report_of(plan: Plan) -> Report:
    affected, sensitive = _AffectedCallers(plan), _sensitive_fields(plan)
    touched = {(step.kind, step.name) for step in plan.steps} | {(drift.kind, drift.name) for drift in plan.drift}
    keyed = set(AgentKey.objects.filter(expires_at=None).values_list("agent__name", flat=True))
    created = [step.name for step in plan.steps if (step.kind, step.action) == (AGENTS.name, "create")]
    return {
        "differs": bool(plan.steps or plan.drift or plan.left),
        "changes": [_step(plan, step, sensitive) | {"affects": affected.of(step)} for step in plan.steps],
        "drift": [drift_report(plan.actor, drift, plan.vault, sensitive) for drift in plan.drift],
        "left": plan.left,
        "unchanged_skills": sum((SKILL, name) not in touched and name not in plan.left for name in plan.future[SKILL]),
        "agents_without_keys": [name for name in created if name not in keyed],
        "warnings": [note._asdict() for note in plan.warnings],
    }


def drift_report(actor: Actor, drift: Drift, vault: Vault, sensitive: Collection[Path] = ()) -> Report:
    fields = [_field(drift, difference, vault, sensitive, ("folder", "store")) for difference in drift.fields]
    record = _cause(actor, drift)
    cause = {"by": record.actor, "action": record.action, "at": record.at.isoformat()} if record else None
    return {"kind": drift.kind, "name": _name(drift.kind, drift.name), "fields": fields, "cause": cause}


def _sensitive_fields(plan: Plan) -> set[Path]:
    """The places in config.yaml that use a variable such as ERP_TOKEN, and the lists and mappings around them."""
    uses = plan.statement.config.uses
    places = (path for path in uses if any(map(is_named_as_secret, uses[path])) and not is_secret_place(path))
    return {path[:length] for path in places for length in range(1, len(path) + 1)}


def _step(plan: Plan, step: Step, sensitive: Collection[Path]) -> Report:
    fields = [_field(step, difference, plan.vault, sensitive, ("before", "after")) for difference in step.fields]
    return {
        "kind": step.kind,
        "name": _name(step.kind, step.name),
        "action": step.action,
        "summary": step.summary,
        "release": step.release,
        "fields": [field | {"overwrites": field["field"] in step.overwrites} for field in fields],
    }


def _field(
    thing: Step | Drift, difference: Difference, vault: Vault, sensitive: Collection[Path], sides: tuple[str, str]
) -> Report:
    path, one, other = difference
    is_connection, second_word = thing.kind == CONNECTIONS.name, HIDDEN if one is None else REPLACED
    place = (f"{thing.kind}s", _name(thing.kind, thing.name), *path)
    if place in sensitive or (is_connection and (may_hold_key(one) or may_hold_key(other))):
        one, other = veiled(one, HIDDEN), veiled(other, second_word)
    elif is_connection:
        one, other = shown(one), shown(other, second_word)
    else:  # Users' ids and a case's arguments are hidden only in the record, so show them where they are known.
        one, other = (shown(vault.reveal(side), Text("(not kept)")) for side in (one, other))
    return {"field": ".".join(path), sides[0]: one, sides[1]: other}


def _name(kind: str, name: str) -> str:
    return name.removeprefix(f"{DEFAULT_TEAM}/") if kind == GROUPS.name else name


def _cause(actor: Actor, drift: Drift) -> AuditRecord | None:
    """The latest audit record that changed one of the fields."""
    if drift.kind == CASE:
        return None
    records = policy.visible_to(actor, AuditRecord.objects.order_by("-id"))
    if drift.kind == SKILL:
        records = records.filter(skill=drift.name, action__in=("skill.update", "skill.move", *_RELEASES))
    else:
        name = drift.name.partition("/")[2] if drift.kind == GROUPS.name else drift.name
        records = records.filter(target=name, action__startswith=f"{drift.kind}.")
    fields = {path[0] for path, _, _ in drift.fields}
    is_release = drift.kind == SKILL and bool(fields - {"team", *SKILL_FIELDS.defaults})
    for record in records[:_LOOKED_AT_RECORDS]:
        if record.action in _RELEASES:
            if is_release:
                return record
        elif drift.kind == CONNECTIONS.name or record.after is None or fields & record.after.keys():
            return record
    return None


def _granted(step: Step) -> Report:
    """The agents that gain or lose a group."""
    for path, before, after in step.fields:
        if (step.kind, path) == (GROUPS.name, ("agents",)):
            had, has = set(before or ()), set(after or ())
            return {key: sorted(names) for key, names in (("gaining", has - had), ("losing", had - has)) if names}
    return {}


class _AffectedCallers:
    """Whom the steps of one plan affect."""

    def __init__(self, plan: Plan) -> None:
        self._actor = plan.actor
        self._dependents = Dependents(plan.actor)
        self._members = defaultdict(list)
        for name, values in plan.future[AGENTS.name].items():
            self._members[TEAM_PREFIX + values["team"]].append(name)
        is_needed = any(step.action != "create" for step in plan.steps)
        self._figures = health(plan.actor, since=timezone.now() - RECENT) if is_needed else {}

    def of(self, step: Step) -> Report:
        if step.kind == SKILL:
            before, after = (self._agents(allowlist, step.team) for allowlist in step.allowlists)
            reach = {"agents": before & after, "gaining": after - before, "losing": before - after}
            affects = {key: sorted(names) for key, names in reach.items() if names}
            if step.action == "create" or not (before or after):
                return affects
            return affects | {"workflows": self._dependents.of([step.name]), "calls": self._calls([step.name])}
        granted = _granted(step)
        if step.kind not in (CONNECTIONS.name, GROUPS.name) or (step.action == "create" and not granted):
            return {}
        skills = visible_skills(self._actor).filter(archived=False, enabled=True).order_by("name")
        if step.kind == CONNECTIONS.name:
            skills = skills.filter(shown__connections__contains=[step.name])
        else:
            skills = skills.filter(team=step.team, shown__group=step.name.partition("/")[2])
        rows = list(skills.only("name", "team", "allowlist", "group_agents"))
        agents = {agent for skill in rows for agent in self._agents(skill.open_to, skill.team_id)}
        agents -= set(granted.get("losing", ()))
        names = [skill.name for skill in rows]
        return granted | ({"skills": names, "agents": sorted(agents), "calls": self._calls(names)} if names else {})

    def _agents(self, allowlist: list[str], team: str) -> set[str]:
        """A team whose agents the actor cannot see stays as its entry."""
        entries = (spelled_out(entry, team) for entry in allowlist)
        return {agent for entry in entries for agent in self._members.get(entry, [entry])}

    def _calls(self, skills: list[str]) -> int:
        return sum(self._figures[name].calls for name in skills if name in self._figures)
