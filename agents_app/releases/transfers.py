"""Moving skills, agents, connections and webhooks to another team, with their history.

A skill uses only its own team's connections and skills, and an agent its own team's model. So things that are tied in
those ways move together or not at all.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

from django.db.models import Max
from pydantic import Field

from agents_app.models import Agent
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import AUDITED_MODELS, Change, Stale, change
from skills_app.changes.writes import NamedWrite
from skills_app.core.definition.diff import FieldChange
from skills_app.core.errors import Conflict, NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import spelled_out
from skills_app.core.values.typed_input import Strict
from skills_app.models import AuditRecord, Connection, Group, Skill, Team, Webhook

_MODELS: dict[str, Any] = {"skill": Skill, "agent": Agent, "connection": Connection, "webhook": Webhook}
_MISSING = {
    "skill": Text("No skill is called {name}."),
    "agent": Text("No agent is called {name}."),
    "connection": Text("No connection is called {name}."),
    "webhook": Text("No webhook is called {name}."),
}
_SHOWN_NAMES = 10

Item = tuple[str, str]
"""A key of `_MODELS`, and a name."""


class Things(Strict):
    skills: list[str] = Field([], max_length=10_000)
    agents: list[str] = Field([], max_length=10_000)
    connections: list[str] = Field([], max_length=10_000)
    webhooks: list[str] = Field([], max_length=10_000)
    with_related: bool = Field(False, description="Also move whatever must stay in one team with these.")

    def items(self) -> set[Item]:
        return {(kind, name) for kind in _MODELS for name in getattr(self, f"{kind}s")}


class Transfer(NamedWrite):
    """Move things into the team `name`. It needs an owner of that team and of each team that they leave."""

    kind: Literal["transfer"] = "transfer"
    things: Things

    thing = Thing.TEAM
    model = Team
    missing = Text("No team is called {name}.")

    def diff(self, teams: Mapping[str, Team]) -> list[FieldChange]:
        items = self.things.items()
        rows = _rows(items | _tied_to(items) if self.things.with_related else items)
        return [FieldChange(f"{kind} {name}", row.team_id, self.name) for (kind, name), row in rows.items()]

    def apply(self, edit: Change, row: Team) -> None:
        asked = _rows(self.things.items())
        for kind, name in sorted(self.things.items()):
            if (kind, name) not in asked or not policy.may(edit.actor, Verb.READ, asked[kind, name]):
                raise NotFound(Text(_MISSING[kind].template, name=name))
            policy.require(edit.actor, Verb.CHANGE, Thing.TEAM, asked[kind, name].team_id)
        leaving = {item for item, stored in asked.items() if stored.team_id != self.name}
        tied = _tied_to(leaving)
        if tied and not self.things.with_related:
            names = ", ".join(name for _, name in sorted(tied)[:_SHOWN_NAMES])
            message = Text("These must stay in one team with it: {names}.", names=names)
            raise Conflict(message, Text("Move them together."), code="TIED_TO_TEAM")
        for (kind, _), stored in _rows(leaving | tied).items():
            if kind == "skill":
                _move_skill(edit, stored, self.name)
            else:
                _move_other(edit, kind, stored, self.name)


def transfer(actor: Actor, team: str, things: Mapping[str, Any], revisions: Mapping[str, int] | None = None) -> bool:
    """Move all of the things into the team, or none. Returns False if all were already there.

    `things` has the fields of `Things`. `revisions` names skills, each with the revision that it must still have.
    """
    move = ChangeSet.of(Transfer(name=team, things=Things.parse(things)))
    with change(actor, move.scope) as edit:
        for name, revision in (revisions or {}).items():
            if not Skill.objects.filter(name=name, revision=revision).exists():
                raise Stale.of(name)
        move.apply_in(edit)
        return bool(edit.records)


def _move_skill(edit: Change, skill: Skill, team: str) -> None:
    """The same agents can call it afterwards. So `*` becomes the old team's entry, and its group's agents are named."""
    left = skill.team_id
    before = {"team": left, "allowlist": skill.allowlist}
    group = Group.objects.filter(team=skill.team_id, name=skill.current.group).values("description", "keywords").first()
    if group:
        Group.objects.get_or_create(group, team_id=team, name=skill.current.group)
    entries = (spelled_out(entry, skill.team_id) for entry in skill.open_to)
    skill.allowlist, skill.team_id = list(dict.fromkeys(entries)), team
    edit.save(skill)
    after = {"team": team, "allowlist": skill.allowlist}
    edit.record_difference("skill.move", before, after, skill=skill.name)
    # The team that it leaves no longer reads the skill's records, so it gets one of its own.
    edit.record("team.hand_over", target=skill.name, team=left, after={"team": team})


def _move_other(edit: Change, kind: str, row: Any, team: str) -> None:
    left, row.team_id = row.team_id, team
    row.save(update_fields=["team"])
    for subject in (subject for subject, model in AUDITED_MODELS.items() if model == row._meta.label):
        history = AuditRecord.objects.filter(team=left, target=row.name, action__startswith=f"{subject}.")
        # The records up to a deletion are about an earlier thing that had this name.
        deletion = history.filter(action=f"{kind}.delete").aggregate(latest=Max("id", default=0))["latest"]
        history.filter(id__gt=deletion).update(team=team)
    edit.record(f"{kind}.move", target=row.name, before={"team": left}, after={"team": team})
    edit.record("team.hand_over", target=row.name, team=left, after={"team": team})


def _rows(items: set[Item]) -> dict[Item, Any]:
    return {
        (kind, row.name): row
        for kind, model in _MODELS.items()
        for row in model.objects.filter(name__in=[name for of, name in items if of == kind]).order_by("name")
    }


def _tied_to(items: set[Item]) -> set[Item]:
    """Everything else in their teams that these use or are used by, directly or through other things."""
    ties, found = _ties({row.team_id for row in _rows(items).values()}), set(items)
    reached = items
    while reached := {other for item in reached for other in ties[item]} - found:
        found |= reached
    return found - items


def _ties(teams: set[str]) -> defaultdict[Item, set[Item]]:
    """What each thing uses or is used by.

    Only the versions that are served count. Any other is checked again when it is released or restored.
    """
    skills = Skill.objects.filter(team__in=teams).select_related("shown", "rollout__version")
    agents = Agent.objects.filter(team__in=teams)
    team_of = {("skill", skill.name): skill.team_id for skill in skills}
    team_of |= {("agent", agent.name): agent.team_id for agent in agents}
    team_of |= {("connection", row.name): row.team_id for row in Connection.objects.filter(team__in=teams)}
    uses = [(("agent", agent.name), ("connection", agent.settings.connection)) for agent in agents]
    for skill in (skill for skill in skills if not skill.archived):
        for version in [skill.current, *([skill.rollout.version] if hasattr(skill, "rollout") else [])]:
            used = [("connection", name) for name in version.connections]
            used += [("skill", name) for name in (*version.steps, *version.data.get("requires", ()))]
            uses += [(("skill", skill.name), each) for each in used]
    ties: defaultdict[Item, set[Item]] = defaultdict(set)
    for user, needed in uses:
        if team_of.get(needed) == team_of[user]:
            ties[user].add(needed)
            ties[needed].add(user)
    return ties
