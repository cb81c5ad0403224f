"""Creating and changing agents, and rotating and revoking their keys."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal

from django.db.models import Q
from django.utils import timezone

from agents_app.agents import selectors
from agents_app.agents.settings import AgentSettings
from agents_app.models import Agent, AgentKey
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change, change
from skills_app.changes.writes import NamedWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Conflict, Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import require_valid_name
from skills_app.models import Connection, Team

DEFAULT_OVERLAP_S = 24 * 3600
MAX_OVERLAP_S = 90 * 24 * 3600


class AgentWrite(NamedWrite):
    thing = Thing.AGENT
    model = Agent
    missing = Text("No agent is called {name}.")
    unrevised = ("fetched_at",)


class CreateAgent(AgentWrite):
    """The new agent has no key. A key is shown only once, so a person must ask for it."""

    kind: Literal["create_agent"] = "create_agent"
    settings: dict[str, Any] = {}
    team: str = ""
    """By default the actor's only team, else the default one."""

    creates = True

    def diff(self, agents: Mapping[str, Agent]) -> list[FieldChange]:
        chosen = AgentSettings.parse(self.settings).model_dump(exclude_defaults=True)
        return changed_fields({}, {"name": self.name} | chosen)

    def apply(self, edit: Change, row: Agent | None) -> None:
        team = policy.team_for_new(edit.actor, Thing.AGENT, self.team)
        require_valid_name(self.name, "name")
        if Agent.objects.filter(name=self.name).exists():
            raise Conflict.about("name", Text("An agent is already called {name}.", name=self.name))
        agent = Agent.objects.create(name=self.name, team_id=team, data=_checked_settings({}, self.settings, team))
        edit.record("agent.create", target=self.name, after=agent.settings.model_dump(exclude_defaults=True))


class ChangeAgent(AgentWrite):
    kind: Literal["change_agent"] = "change_agent"
    changes: dict[str, Any]
    """Fields of `AgentSettings`. The others are unchanged."""

    def diff(self, agents: Mapping[str, Agent]) -> list[FieldChange]:
        before = agents[self.name].settings.model_dump()
        return changed_fields(before, AgentSettings.parse(before | self.changes).model_dump())

    def apply(self, edit: Change, row: Agent) -> None:
        before = row.settings.model_dump()
        row.data = _checked_settings(before, self.changes, row.team_id)
        row.save(update_fields=["data"])
        edit.record_difference("agent.update", before, row.data, target=self.name)


def create_agent(
    actor: Actor, name: str, settings: Mapping[str, Any] | None = None, *, with_key: bool = True, team: str = ""
) -> tuple[Agent, str]:
    """The agent and its first key, which cannot be read again."""
    with change(actor) as edit:
        team = policy.team_for_new(actor, Thing.AGENT, team)
        ChangeSet.of(CreateAgent.parse({"name": name, "settings": dict(settings or {}), "team": team})).apply_in(edit)
        agent = selectors.get_agent(actor, name)
        return agent, _add_key(edit, agent) if with_key else ""


def update_agent(actor: Actor, name: str, changes: Mapping[str, Any]) -> Agent:
    ChangeSet.of(ChangeAgent(name=name, changes=dict(changes))).apply(actor)
    return selectors.get_agent(actor, name)


def rotate_key(actor: Actor, name: str, overlap_s: int = DEFAULT_OVERLAP_S) -> str:
    """A new key. The older ones keep working for `overlap_s`, while the new one is deployed."""
    if not 0 <= overlap_s <= MAX_OVERLAP_S:
        raise Invalid.about("overlap_s", Text("The overlap is at most 90 days."))
    with change(actor) as edit:
        agent = _agent_to_change(actor, name)
        end = timezone.now() + timedelta(seconds=overlap_s)
        agent.keys.filter(Q(expires_at=None) | Q(expires_at__gt=end)).update(expires_at=end)
        return _add_key(edit, agent)


def revoke_key(actor: Actor, name: str, key_id: int) -> None:
    with change(actor) as edit:
        key = _agent_to_change(actor, name).keys.filter(id=key_id).first()
        if key is None:
            raise NotFound(Text("{name} has no such key.", name=name))
        if key.active:
            # A time in the past, so that a worker whose clock is behind refuses the key too.
            key.expires_at = min(key.created_at, timezone.now())
            key.save()
            edit.record("key.revoke", target=name, before={"key": key.prefix})


def _agent_to_change(actor: Actor, name: str) -> Agent:
    agent = selectors.get_agent(actor, name)
    policy.require(actor, Verb.CHANGE, agent)
    return agent


def _add_key(edit: Change, agent: Agent) -> str:
    key = encryption.new_key("ak")
    AgentKey.objects.create(agent=agent, digest=key.digest, prefix=key.prefix)
    edit.record("key.create", target=agent.name, after={"key": key.prefix})
    return key.secret


def _checked_settings(before: Mapping[str, Any], changes: Mapping[str, Any], team: str) -> dict[str, Any]:
    settings = AgentSettings.parse({**before, **changes})
    models = Connection.objects.filter(kind="openai", team=team)
    if changes.get("connection") and not models.filter(name=settings.connection).exists():
        raise Invalid.about("connection", Text("No model connection is called {name}.", name=settings.connection))
    for name in changes.get("sign_in_teams", ()):
        if name not in before.get("sign_in_teams", ()) and not Team.objects.filter(name=name).exists():
            raise Invalid.about("sign_in_teams", Text("No team is called {name}.", name=name))
    return settings.model_dump()
