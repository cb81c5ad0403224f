"""Plans the sections of config.yaml for teams, connections, groups and agents."""

from collections.abc import Iterable, Mapping
from typing import Any

from agents_app.models import Agent, Managed
from agents_app.sync.folder.kinds import AGENTS, CONNECTIONS, GROUPS, TEAMS, Kind, Values
from agents_app.sync.folder.plan import DELETED, Phase, Plan, Step
from agents_app.sync.folder.records import latest_records
from agents_app.sync.folder.statement import Entry
from skills_app.accounts import policy
from skills_app.accounts.policy import Thing
from skills_app.changes.writes import Write
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.three_way import Difference, Fields, as_new, disagreements, reconcile
from skills_app.files.config_yaml.typed_settings import Path

_PHASES = {TEAMS: Phase.TEAMS, GROUPS: Phase.GROUPS, CONNECTIONS: Phase.CONNECTIONS, AGENTS: Phase.AGENTS}


def plan_section(plan: Plan, kind: Kind) -> None:
    stored = {name: kind.hidden(values, plan.vault) for name, values in kind.stored(plan.actor).items()}
    plan.future[kind.name] = dict(stored)
    latest = latest_records(kind.name)
    existing = {kind.name_of(row) for row in kind.rows()}
    for entry in plan.statement.entries[kind]:
        with plan.statement.config.blaming(entry.path):
            name, stated = entry.name, kind.hidden(entry.stated, plan.vault)
            if kind is not TEAMS:
                stated = with_team(plan, stated)
            if kind is GROUPS:
                name = f"{stated.pop('team', '') or usual_team(plan)}/{name}"
            if (kind.name, name) in plan.records:
                raise Invalid(Text("An earlier entry is for the same thing."))
            if name in existing and name not in stored:
                raise out_of_reach(name)
            record = last_record(plan, kind.name, name, latest if name in stored else {})
            if name in stored:
                _update(plan, kind, entry._replace(name=name, stated=stated), stored[name], record)
            elif not (plan.choices.drafts and kind is GROUPS):  # A group changes what callers are offered.
                _create(plan, kind, entry._replace(name=name, stated=stated), record)


def out_of_reach(name: str) -> Invalid:
    """The error for a name that another team has. Without it, the plan would offer to create the thing."""
    message = Text("The name {name} is taken, in a team where you or your token have no role.", name=name)
    return Invalid(message)


def with_team(plan: Plan, stated: Values) -> Values:
    """With the folder's team, if the entry names none."""
    team = stated.get("team") or plan.statement.team
    if team and team not in plan.future[TEAMS.name]:
        raise Invalid.about("team", Text("No team is called {name}.", name=team))
    return stated | ({"team": team} if team else {})


def usual_team(plan: Plan) -> str:
    if not plan.usual_team:
        plan.usual_team = plan.statement.team or policy.team_for_new(plan.actor, Thing.IMPORT)
    return plan.usual_team


def last_record(plan: Plan, kind: str, name: str, latest: Mapping[str, Managed]) -> Managed | None:
    """This folder's record of the thing, or else that of the folder which applied it last.

    Starting from the other folder's record keeps an operator's later changes, such as a switch-off, from being undone.
    """
    if own := plan.own.get((kind, name)):
        return own
    if other := latest.get(name):
        plan.taken_over.append(name)
    return other


def last_applied(plan: Plan, record: Managed | None, fields: Fields, stated: Values) -> Values:
    """The values to compare the folder's with, to find what it has changed.

    If the record is another folder's, only the fields that this folder manages are taken from it. The rest would look
    like lines that this folder has deleted, and would be reset to their defaults.
    """
    if record is None:
        return {}
    if (record.kind, record.name) in plan.own:
        return record.values
    return {field: value for field, value in record.values.items() if field in stated or field in fields.always}


def changes_of(fields: Fields, stored: Values, target: Values) -> list[Difference]:
    return [Difference(path, now, after) for path, after, now in disagreements(fields, target, stored)]


def overwritten(changes: Iterable[Difference], fields: Fields, applied: Mapping[str, Any], stored: Values) -> list[str]:
    """The changed fields that someone had also changed in the console.

    Sets are merged by member, so they never count.
    """
    edited = {difference.path for difference in disagreements(fields, applied, stored)}
    return [".".join(path) for path, _, _ in changes if path in edited and path[0] not in fields.sets]


def create_missing_agents(plan: Plan, names: Iterable[str], team: str, path: Path) -> None:
    """An agent that only an allowlist names is created with the usual settings, as an import creates it."""
    for name in names:
        if name not in plan.future[AGENTS.name] and not Agent.objects.filter(name=name).exists():
            plan.future[AGENTS.name][name] = {"team": team}
            _add(plan, AGENTS, AGENTS.create(name, team, {}), path)
            plan.steps.append(Step(AGENTS.name, name, "create", team, summary="named in an allowlist"))


def _create(plan: Plan, kind: Kind, entry: Entry, record: Managed | None) -> None:
    name = entry.name
    target, wanted = reconcile(kind.fields, {}, entry.stated, kind.fields.defaults)
    if record and record.values == wanted and not plan.choices.force:
        plan.add_drift(kind.name, name, [DELETED])
        plan.keep(kind.name, name)
        return
    team = kind.team_of(name, target) or usual_team(plan)
    settings = {field: value for field, value in entry.stated.items() if field != "team"}
    _check_model(plan, kind, settings, team)
    plan.future[kind.name][name] = target | {"team": team}
    plan.teams.add(team)
    _add(plan, kind, kind.create(name, team, plan.vault.reveal(settings)), entry.path)
    plan.steps.append(Step(kind.name, name, "create", team, list(as_new(entry.stated))))
    plan.remember(kind.name, name, wanted, is_new=True)


def _update(plan: Plan, kind: Kind, entry: Entry, stored: Values, record: Managed | None) -> None:
    name, applied = entry.name, last_applied(plan, record, kind.fields, entry.stated)
    if plan.choices.drafts:
        plan.teams.add(kind.team_of(name, stored))
        plan.keep(kind.name, name)
        return
    target, wanted = reconcile(kind.fields, applied, entry.stated, stored, force=plan.choices.force)
    team = kind.team_of(name, target)
    plan.future[kind.name][name] = target
    plan.teams.add(team)
    if fields := changes_of(kind.fields, stored, target):
        changes = {path[0]: target[path[0]] for path, _, _ in fields}
        if fixed := changes.keys() & kind.fixed:
            raise Invalid.about(min(fixed), Text("This field never changes."))
        if changes.pop("team", None):
            plan.moves[team][kind.section].append(name)
        if changes:
            _check_model(plan, kind, changes, team)
            _add(plan, kind, kind.change(name, plan.vault.reveal(changes)), entry.path)
        lost = overwritten(fields, kind.fields, applied, stored)
        plan.steps.append(Step(kind.name, name, "update", team, fields, overwrites=lost))
    plan.add_drift(kind.name, name, disagreements(kind.fields, wanted, target))
    plan.remember(kind.name, name, wanted)


def _add(plan: Plan, kind: Kind, write: Write, path: Path) -> None:
    plan.write(write, _PHASES[kind])
    plan.places[write.key] = path


def _check_model(plan: Plan, kind: Kind, settings: Values, team: str) -> None:
    if kind is AGENTS and (name := settings.get("connection")):
        connection = plan.future[CONNECTIONS.name].get(name, {})
        if (connection.get("kind"), connection.get("team")) != ("openai", team):
            raise Invalid.about("connection", Text("No model connection is called {name}.", name=name))
