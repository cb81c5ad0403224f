"""The one place where rights are decided.

A service calls `require` before it changes something. A selector starts from `visible_to`. Pages and the API reach the
store only through those two, so they cannot forget a check. A person's rights on a row come from their role in the
row's team, which `ownership` finds.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet

from skills_app.accounts import ownership
from skills_app.accounts.actor import Actor, Kind
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Forbidden, Invalid, NotFound, Unauthorized
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Role, Team

Row = TypeVar("Row", bound=Model)


class Verb(StrEnum):
    READ = "read"
    READ_PAYLOADS = "read payloads"
    """Read what end users said, and the arguments and results of their calls."""
    CHANGE = "change"
    """Create, edit or delete."""
    TRY = "try"
    """Make something run: a skill in the playground, or a test of a connection."""
    DECIDE = "decide"
    """Approve or decline a held call or a change request."""
    SETTLE = "settle"
    """Record what became of an unknown action."""
    RELAY_DECISION = "relay a decision"
    """Pass on an end user's own yes or no to a held call."""
    ERASE = "erase"
    OVERRIDE_GATE = "override the gate"
    ADD_CODE = "add code"
    MANAGE_OTHERS = "manage other people's"
    ESTABLISH = "establish"
    """Make or delete a team."""


class Thing(StrEnum):
    SKILL = "skill"
    TEMPORARY_SKILL = "temporary skill"
    GROUP = "group"
    AGENT = "agent"
    CONNECTION = "connection"
    WEBHOOK = "webhook"
    CALL = "call"
    TEST_CASE = "test case"
    EVALUATION = "evaluation"
    IMPORT = "import"
    UPSTREAM = "upstream"
    CHANGE_REQUEST = "change request"
    AUDIT_RECORD = "audit record"
    RETENTION = "retention"
    TEAM = "team"
    PERSON = "person"
    TOKEN = "token"
    OWN_ACCOUNT = "own account"
    OWN_SIGN_IN = "own sign-in"
    """An MCP client or an account that a person has connected. They need no role for it, and nobody else may see it."""
    ANYTHING_ELSE = "anything else"
    """Stands in when a request such as POST reaches a view that is marked only for reading."""


_VIEWER, _APPROVER, _EDITOR, _OWNER, _ADMIN = _ROLES = tuple(Role)
_READING = (Verb.READ, Verb.READ_PAYLOADS)
_EDITORS_CHANGE = {Verb.READ: _VIEWER, Verb.CHANGE: _EDITOR}

# The lowest role that has each right. Each role has all the rights of those before it in `Role`.
# A right that is not listed belongs to no role.
_LEAST_ROLE: Mapping[Thing, Mapping[Verb, Role]] = {
    Thing.SKILL: _EDITORS_CHANGE | {Verb.TRY: _EDITOR, Verb.OVERRIDE_GATE: _ADMIN},
    Thing.TEMPORARY_SKILL: {Verb.READ: _VIEWER},
    Thing.GROUP: _EDITORS_CHANGE,
    Thing.AGENT: _EDITORS_CHANGE,
    # An editor who could change a connection's URL could send its secrets anywhere.
    Thing.CONNECTION: {Verb.READ: _VIEWER, Verb.CHANGE: _OWNER, Verb.TRY: _OWNER},
    Thing.WEBHOOK: {Verb.READ: _OWNER, Verb.CHANGE: _OWNER, Verb.TRY: _OWNER},
    Thing.CALL: {
        Verb.READ: _VIEWER,
        Verb.READ_PAYLOADS: _EDITOR,
        Verb.DECIDE: _APPROVER,
        Verb.SETTLE: _EDITOR,
        Verb.ERASE: _ADMIN,
    },
    # Test cases are made from end users' messages.
    Thing.TEST_CASE: {Verb.READ: _EDITOR, Verb.CHANGE: _EDITOR},
    Thing.EVALUATION: _EDITORS_CHANGE | {Verb.READ_PAYLOADS: _EDITOR},
    Thing.IMPORT: {Verb.READ: _EDITOR, Verb.CHANGE: _EDITOR},
    Thing.UPSTREAM: _EDITORS_CHANGE,
    Thing.CHANGE_REQUEST: _EDITORS_CHANGE | {Verb.DECIDE: _EDITOR},
    Thing.AUDIT_RECORD: {Verb.READ: _VIEWER},
    Thing.RETENTION: {Verb.READ: _VIEWER, Verb.CHANGE: _ADMIN},
    Thing.TEAM: {Verb.READ: _VIEWER, Verb.CHANGE: _OWNER, Verb.ESTABLISH: _ADMIN},
    Thing.PERSON: {Verb.READ: _ADMIN, Verb.CHANGE: _ADMIN},
    Thing.TOKEN: {Verb.READ: _VIEWER, Verb.CHANGE: _VIEWER, Verb.MANAGE_OTHERS: _ADMIN},
    Thing.OWN_ACCOUNT: {Verb.READ: _VIEWER, Verb.CHANGE: _VIEWER},
    Thing.OWN_SIGN_IN: {},
    Thing.ANYTHING_ELSE: {Verb.CHANGE: _ADMIN},
}
# These things belong to no team, so the needed role in any team is enough.
_OF_NO_TEAM = (Thing.RETENTION, Thing.PERSON, Thing.TOKEN, Thing.OWN_ACCOUNT, Thing.ANYTHING_ELSE)

# The models that make up each thing. They are given by name, because this app cannot import those of agents_app.
_MODELS_OF: Mapping[Thing, tuple[str, ...]] = {
    Thing.SKILL: ("Skill", "Version", "Rollout", "Watch", "Alert"),
    Thing.TEMPORARY_SKILL: ("TemporarySkill",),
    Thing.GROUP: ("Group",),
    Thing.AGENT: ("Agent", "AgentKey"),
    Thing.CONNECTION: ("Connection",),
    Thing.WEBHOOK: ("Webhook", "Delivery"),
    Thing.CALL: ("Call", "Rollup", "Total", "Usage", "ArgumentMistake", "Audience"),
    Thing.TEST_CASE: ("TestCase",),
    Thing.EVALUATION: ("Evaluation", "Trial", "Replay", "ReplayedCall", "Improvement", "ImprovementCase"),
    Thing.IMPORT: ("Import", "Folder"),
    Thing.UPSTREAM: ("Origin", "Upstream"),
    Thing.CHANGE_REQUEST: ("ChangeRequest",),
    Thing.AUDIT_RECORD: ("AuditRecord",),
    Thing.TEAM: ("Team", "Membership"),
    Thing.PERSON: ("User", "SignOnGroup"),
    Thing.TOKEN: ("Token",),
    Thing.OWN_SIGN_IN: ("SignIn", "UserGrant"),
}
_THING_OF = {model: thing for thing, models in _MODELS_OF.items() for model in models}


def may(actor: Actor, verb: Verb, thing: Thing | Model, team: str | None = None) -> bool:
    """Whether the actor has this right. `thing` is either one stored row or a kind of thing.

    For a kind, it asks about `team`. Without a `team`, having the right in any team is enough.
    """
    kind = _kind_of(thing)
    match actor.kind:
        case Kind.PERSON:
            return _person_may(actor, verb, thing, team)
        case Kind.AGENT:  # Which skills an agent may call is decided by the snapshot's resolver.
            if kind is Thing.TEMPORARY_SKILL:
                return verb is Verb.CHANGE
            return kind is Thing.CALL and verb in (Verb.READ, Verb.READ_PAYLOADS, Verb.RELAY_DECISION)
        case Kind.GUARD:
            return verb is Verb.READ or (verb, kind) == (Verb.CHANGE, Thing.SKILL)
        case Kind.COMMAND_LINE:  # An override needs a person, who gives a reason.
            return verb is not Verb.OVERRIDE_GATE
        case Kind.SERVER:
            return verb not in (Verb.OVERRIDE_GATE, Verb.ADD_CODE)
    return False


def require(actor: Actor, verb: Verb, thing: Thing | Model, team: str | None = None) -> None:
    """Raise unless the actor `may`.

    A row of a team that the actor is not in raises `NotFound`, to hide that it exists.
    """
    if may(actor, verb, thing, team):
        return
    kind = _kind_of(thing)
    if actor.kind is Kind.NOBODY:
        raise Unauthorized(
            Text("You are not signed in."), Text("Sign in, or send a management token as a bearer token.")
        )
    if verb is Verb.OVERRIDE_GATE:
        raise Forbidden(Text("Only an admin can override or remove the evaluation gate."))
    if may(actor, verb, kind) and actor.roles.keys().isdisjoint(_deciding_teams(Verb.READ, thing, team)):
        raise NotFound(Text("There is nothing at this address."))
    if role := least_role(verb, kind):
        raise Forbidden(Text("This needs the {role} role.", role=role.value), Text("Ask an admin to change your role."))
    raise Forbidden(Text("No role may do this."))


def visible_to(actor: Actor, rows: QuerySet[Row], verb: Verb = Verb.READ) -> QuerySet[Row]:
    """Narrow the rows to those that the actor has this right on. Raises if they have it on no row of this kind."""
    kind = _THING_OF[rows.model.__name__]
    require(actor, verb, kind)
    if kind is Thing.OWN_SIGN_IN or (kind is Thing.TOKEN and not may(actor, Verb.MANAGE_OTHERS, kind)):
        return rows.filter(user__username=actor.name)
    if actor.kind is Kind.AGENT:
        return rows.filter(agent=actor.name)
    if kind in _OF_NO_TEAM or may_everywhere(actor, verb, kind):
        return rows
    teams = _teams_with(actor, verb, kind)
    if kind is Thing.CALL and verb not in _READING:
        return rows.filter(ownership.calls_decided_by(teams))
    return rows.filter(ownership.belonging_to(teams, rows.model))


def shared_with(actor: Actor, skills: QuerySet[Row]) -> QuerySet[Row]:
    """Narrow the skills to those that other teams share with the actor's agents. Show them through `skills.sharing`."""
    require(actor, Verb.READ, Thing.SKILL)
    if may_everywhere(actor, Verb.READ, Thing.SKILL):
        return skills.none()
    return skills.filter(ownership.shared_with(_teams_with(actor, Verb.READ, Thing.SKILL)))


def may_everywhere(actor: Actor, verb: Verb, thing: Thing) -> bool:
    """Whether the actor has this right in every team. While there is only one team, that is the same as having it."""
    if actor.kind is not Kind.PERSON or actor.role == Role.ADMIN:
        return may(actor, verb, thing)
    teams = _teams_with(actor, verb, thing)
    return DEFAULT_TEAM in teams and not Team.objects.exclude(name__in=teams).exists()


def teams_where(actor: Actor, verb: Verb, thing: Thing) -> list[str]:
    """The names of the teams in which the actor has this right, in order."""
    if actor.kind is Kind.PERSON and actor.role != Role.ADMIN:
        return sorted(_teams_with(actor, verb, thing))
    return sorted(Team.objects.values_list("name", flat=True)) if may(actor, verb, thing) else []


def team_for_new(actor: Actor, thing: Thing, wanted: str | None = None) -> str:
    """The team that a new thing will belong to: the one wanted, else the actor's only team, else the default one.

    It refuses an actor who may not make such a thing there.
    """
    require(actor, Verb.CHANGE, thing)
    possible = teams_where(actor, Verb.CHANGE, thing)
    if not wanted:
        if len(possible) > 1 and DEFAULT_TEAM not in possible:
            raise Invalid.about("team", Text("Choose one of your teams: {names}.", names=", ".join(possible)))
        return DEFAULT_TEAM if DEFAULT_TEAM in possible else possible[0]
    if wanted not in possible and wanted not in actor.roles:
        raise NotFound.about("team", Text("No team is called {name}.", name=wanted))
    require(actor, Verb.CHANGE, thing, wanted)
    return wanted


def least_role(verb: Verb, thing: Thing) -> Role | None:
    return _LEAST_ROLE[thing].get(verb)


def rights() -> list[tuple[Verb, Thing]]:
    """Everything that some role may do."""
    return [(verb, thing) for thing, verbs in _LEAST_ROLE.items() for verb in verbs]


def _kind_of(thing: Thing | Model) -> Thing:
    return thing if isinstance(thing, Thing) else _THING_OF[type(thing).__name__]


def _person_may(actor: Actor, verb: Verb, thing: Thing | Model, team: str | None) -> bool:
    kind = _kind_of(thing)
    if kind is Thing.OWN_SIGN_IN:
        return verb in (Verb.READ, Verb.CHANGE)
    if verb is Verb.ADD_CODE:
        return settings.REMOTE_CODE and actor.role == Role.ADMIN and actor.uses_token
    if actor.role == Role.ADMIN:
        return least_role(verb, kind) is not None
    teams = _teams_with(actor, verb, kind)
    if kind in _OF_NO_TEAM or (team is None and isinstance(thing, Thing)):
        return bool(teams)
    if teams and not teams.isdisjoint(_deciding_teams(verb, thing, team)):
        return True
    # Whoever decides a held call must see what they are deciding.
    return (verb, kind) == (Verb.READ_PAYLOADS, Thing.CALL) and _was_held(thing) and may(actor, Verb.DECIDE, thing)


def _teams_with(actor: Actor, verb: Verb, thing: Thing) -> set[str]:
    needed = least_role(verb, thing)
    enough = _ROLES[_ROLES.index(needed) :] if needed else ()
    return {team for team, role in actor.roles.items() if role in enough}


def _deciding_teams(verb: Verb, thing: Thing | Model, team: str | None) -> set[str | None]:
    """The teams that decide about this thing. The actor needs the right in at least one of them."""
    if isinstance(thing, Thing):
        return {team}
    return {*ownership.readers_of(thing)} if verb in _READING else {ownership.team_of(thing)}


def _was_held(call: Any) -> bool:
    return not isinstance(call, Thing) and (call.status == Status.AWAITING_CONFIRMATION or bool(call.decided_by))
