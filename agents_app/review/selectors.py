"""Reading change requests, and whom they affect, on behalf of an actor."""

from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q, QuerySet

from agents_app.agents.selectors import connection_users, find_agents
from agents_app.models import ChangeRequest
from agents_app.releases.dependents import Dependents
from agents_app.review.checkpoint import teams_with_review
from agents_app.review.effects import Effect, Release, key_of
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.lookup import user_as_of
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections.selectors import find_connections
from skills_app.core.definition.diff import FieldChange
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM, EVERYONE
from skills_app.models import Role, Skill, Team, User, Version
from skills_app.skills.selectors import visible_skills


def find_requests(actor: Actor, status: str = "") -> QuerySet[ChangeRequest]:
    requests = policy.visible_to(actor, ChangeRequest.objects.defer("change_set").order_by("-id"))
    return requests.filter(status=status) if status else requests


def get_request(actor: Actor, request_id: int) -> ChangeRequest:
    request = find_requests(actor).filter(id=request_id).first()
    if request is None:
        raise NotFound(Text("There is no such change request. A closed one is kept only for as long as calls are."))
    return request


def inbox(actor: Actor) -> QuerySet[ChangeRequest]:
    """The waiting requests of the teams in which the actor reviews, oldest first."""
    if not policy.may(actor, Verb.DECIDE, Thing.CHANGE_REQUEST):
        return ChangeRequest.objects.none()
    waiting = ChangeRequest.objects.filter(status=ChangeRequest.WAITING).defer("change_set").order_by("id")
    return policy.visible_to(actor, waiting, Verb.DECIDE)


def waiting_count(actor: Actor) -> int:
    return inbox(actor).count()


def waiting_for(actor: Actor, thing: Thing, name: str) -> list[ChangeRequest]:
    """The waiting requests that would change this skill, agent or connection."""
    waiting = find_requests(actor, ChangeRequest.WAITING).filter(subjects__contains=[key_of(thing, name)])
    return list(waiting.defer("effects"))


def reviewed_teams(actor: Actor) -> set[str]:
    """Those of the actor's teams that require review."""
    reviewing = teams_with_review()
    return {team for team in reviewing if policy.may(actor, Verb.READ, Thing.TEAM, team)}


def reviewer_count(actor: Actor, team: Team) -> int:
    """How many people could decide the team's requests."""
    policy.require(actor, Verb.READ, team)
    roles = (Role.EDITOR, Role.OWNER)
    member = Q(role__in=roles) if team.name == DEFAULT_TEAM else Q(memberships__team=team, memberships__role__in=roles)
    return User.objects.filter(member | Q(role=Role.ADMIN), is_active=True).distinct().count()


def is_author(actor: Actor, request: ChangeRequest) -> bool:
    """The author is the person, whichever token or session they now use, and not a later user of the same name."""
    if actor.name != request.author:
        return False
    return request.author_kind != Kind.PERSON or user_as_of(request.author, request.created_at) is not None


def may_approve(actor: Actor, request: ChangeRequest) -> bool:
    rights = (policy.may(actor, Verb.DECIDE, Thing.CHANGE_REQUEST, team) for team in request.teams)
    return actor.kind is Kind.PERSON and not is_author(actor, request) and all(rights)


def effects_of(actor: Actor, request: ChangeRequest) -> list[Effect]:
    """The request's effects in the actor's teams. Those that need review come first."""
    effects = map(Effect.model_validate, request.effects)
    readable = [each for each in effects if any(policy.may(actor, Verb.READ, each.thing, team) for team in each.teams)]
    return sorted(readable, key=lambda effect: not effect.widens)


def version_to_judge(
    actor: Actor, request: ChangeRequest, effect: Effect, release: Release
) -> tuple[Skill, Version] | None:
    """The version whose evaluation and replay bear on a waiting request. None if only the request would make it."""
    if effect.is_new or not request.is_waiting:
        return None
    skill = visible_skills(actor).select_related("live").filter(name=effect.name).first()
    version = skill.versions.filter(number=release.version).first() if skill else None
    return (skill, version) if skill and version else None


@dataclass(frozen=True)
class Affected:
    agents: list[str] = field(default_factory=list)
    """Names of agents, and `team:NAME` for all those of another team."""
    skills: list[str] = field(default_factory=list)
    """The workflows that run a skill, or the skills that use a connection or are in a group."""


class Reach:
    """Finds whom an effect would reach if it were applied now. It needs only a few queries for any number of them."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._dependents = Dependents(actor)
        self._skills = visible_skills(actor).filter(archived=False).order_by("name")

    @cached_property
    def _team_of_agent(self) -> dict[str, str]:
        return dict(find_agents(self._actor).values_list("name", "team"))

    def of(self, effect: Effect) -> Affected:
        team = effect.teams[-1]
        match effect.thing:
            case Thing.SKILL:
                return Affected(self._reached(effect, team), self._dependents.of([effect.name]))
            case Thing.AGENT:
                return Affected([effect.name])
            case Thing.GROUP:
                reached = self._users_of(self._skills.filter(team=team, shown__group=effect.name), team)
                granted = next((_gained_or_lost(each) for each in effect.changes if each.field == "agents"), set())
                others = reached.agents if any(each.field != "agents" for each in effect.changes) else []
                return Affected(sorted({*granted, *others}), reached.skills)
            case Thing.CONNECTION if connection := find_connections(self._actor).filter(name=effect.name).first():
                users = connection_users(self._actor, connection)
                return self._users_of(self._skills.filter(name__in=users.skills), team, users.agents)
        return Affected()

    def _reached(self, effect: Effect, team: str) -> list[str]:
        """A change of who may call a skill, and of nothing else, reaches only those who gain or lose it."""
        agents = self._agents(effect.allowlist, team)
        match effect.changes:
            case [change] if change.field == "allowlist":
                return sorted(
                    set(self._agents(change.after or [], team)) ^ set(self._agents(change.before or [], team))
                )
            case [change] if change.field == "group_agents":
                return sorted(_gained_or_lost(change))
        return agents

    def _users_of(self, skills: QuerySet[Skill], team: str, agents: list[str] | None = None) -> Affected:
        allowlists = {skill.name: skill.open_to for skill in skills.only("name", "allowlist", "group_agents")}
        entries = [*(agents or ()), *(entry for allowlist in allowlists.values() for entry in allowlist)]
        return Affected(self._agents(entries, team), [*allowlists, *self._dependents.of(allowlists)])

    def _agents(self, allowlist: list[str], team: str) -> list[str]:
        everyone = [name for name, own in self._team_of_agent.items() if own == team] if EVERYONE in allowlist else []
        return sorted({*allowlist, *everyone} - {EVERYONE})


def _gained_or_lost(change: FieldChange) -> set[str]:
    return set(change.before or ()) ^ set(change.after or ())
