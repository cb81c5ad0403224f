"""The one place where rights are decided.

A service calls `require` before it changes something. A selector starts from `visible_to`. Pages and the API reach the
store only through those two, so they cannot forget a check.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import TypeVar

from django.db.models import Model, QuerySet

from skills_app.accounts.actor import Actor, Kind
from skills_app.core.errors import Forbidden, Unauthorized
from skills_app.core.text import Text
from skills_app.models import Role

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
    """Approve or decline a held call, or record what became of an unknown one."""
    RELAY_DECISION = "relay a decision"
    """Pass on an end user's own yes or no to a held call."""
    ERASE = "erase"
    OVERRIDE_GATE = "override the gate"
    ADD_CODE = "add code"
    MANAGE_OTHERS = "manage other people's"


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
    AUDIT_RECORD = "audit record"
    RETENTION = "retention"
    PERSON = "person"
    TOKEN = "token"
    OWN_ACCOUNT = "own account"
    ANYTHING_ELSE = "anything else"
    """Stands in when a request such as POST reaches a view that is marked only for reading."""


_VIEWER, _EDITOR, _ADMIN = _ROLES = (Role.VIEWER, Role.EDITOR, Role.ADMIN)
_EDITORS_CHANGE = {Verb.READ: _VIEWER, Verb.CHANGE: _EDITOR}

# The lowest role that has each right. An editor has all of a viewer's rights, and an admin all of an editor's.
# A right that is not listed belongs to no role.
_LEAST_ROLE: Mapping[Thing, Mapping[Verb, Role]] = {
    Thing.SKILL: _EDITORS_CHANGE | {Verb.TRY: _EDITOR, Verb.OVERRIDE_GATE: _ADMIN},
    Thing.TEMPORARY_SKILL: {Verb.READ: _VIEWER},
    Thing.GROUP: _EDITORS_CHANGE,
    Thing.AGENT: _EDITORS_CHANGE,
    # An editor who could change a connection's URL could send its secrets anywhere.
    Thing.CONNECTION: {Verb.READ: _VIEWER, Verb.CHANGE: _ADMIN, Verb.TRY: _ADMIN},
    Thing.WEBHOOK: {Verb.READ: _ADMIN, Verb.CHANGE: _ADMIN, Verb.TRY: _ADMIN},
    Thing.CALL: {Verb.READ: _VIEWER, Verb.READ_PAYLOADS: _EDITOR, Verb.DECIDE: _EDITOR, Verb.ERASE: _ADMIN},
    # Test cases are made from end users' messages.
    Thing.TEST_CASE: {Verb.READ: _EDITOR, Verb.CHANGE: _EDITOR},
    Thing.EVALUATION: _EDITORS_CHANGE | {Verb.READ_PAYLOADS: _EDITOR},
    Thing.IMPORT: {Verb.READ: _EDITOR, Verb.CHANGE: _EDITOR},
    Thing.UPSTREAM: _EDITORS_CHANGE,
    Thing.AUDIT_RECORD: {Verb.READ: _VIEWER},
    Thing.RETENTION: {Verb.READ: _VIEWER, Verb.CHANGE: _ADMIN},
    Thing.PERSON: {Verb.READ: _ADMIN, Verb.CHANGE: _ADMIN},
    Thing.TOKEN: {Verb.READ: _VIEWER, Verb.CHANGE: _VIEWER, Verb.MANAGE_OTHERS: _ADMIN},
    Thing.OWN_ACCOUNT: {Verb.READ: _VIEWER, Verb.CHANGE: _VIEWER},
    Thing.ANYTHING_ELSE: {Verb.CHANGE: _ADMIN},
}

# The models that make up each thing. They are given by name, because this app cannot import those of agents_app.
_MODELS_OF: Mapping[Thing, tuple[str, ...]] = {
    Thing.SKILL: ("Skill", "Version", "Rollout", "Watch", "Alert"),
    Thing.TEMPORARY_SKILL: ("TemporarySkill",),
    Thing.GROUP: ("Group",),
    Thing.AGENT: ("Agent", "AgentKey"),
    Thing.CONNECTION: ("Connection",),
    Thing.WEBHOOK: ("Webhook", "Delivery"),
    Thing.CALL: ("Call", "Rollup", "Total", "ArgumentMistake", "Audience"),
    Thing.TEST_CASE: ("TestCase",),
    Thing.EVALUATION: ("Evaluation", "Trial", "Replay", "ReplayedCall", "Improvement", "ImprovementCase"),
    Thing.IMPORT: ("Import",),
    Thing.UPSTREAM: ("Origin", "Upstream"),
    Thing.AUDIT_RECORD: ("AuditRecord",),
    Thing.PERSON: ("User",),
    Thing.TOKEN: ("Token",),
}
_THING_OF = {model: thing for thing, models in _MODELS_OF.items() for model in models}


def may(actor: Actor, verb: Verb, thing: Thing | Model) -> bool:
    """`thing` is one stored row, or a whole kind where there is no row yet."""
    kind = _kind_of(thing)
    match actor.kind:
        case Kind.PERSON:
            needed = least_role(verb, kind)
            return needed is not None and actor.role in _ROLES[_ROLES.index(needed) :]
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


def require(actor: Actor, verb: Verb, thing: Thing | Model) -> None:
    if may(actor, verb, thing):
        return
    if actor.kind is Kind.NOBODY:
        raise Unauthorized(
            Text("You are not signed in."), Text("Sign in, or send a management token as a bearer token.")
        )
    if verb is Verb.OVERRIDE_GATE:
        raise Forbidden(Text("Only an admin can override or remove the evaluation gate."))
    if role := least_role(verb, _kind_of(thing)):
        raise Forbidden(Text("This needs the {role} role.", role=role.value), Text("Ask an admin to change your role."))
    raise Forbidden(Text("No role may do this."))


def visible_to(actor: Actor, rows: QuerySet[Row]) -> QuerySet[Row]:
    """Narrow the rows to those that the actor may read. Raises if the actor may not read this kind of row at all."""
    kind = _THING_OF[rows.model.__name__]
    require(actor, Verb.READ, kind)
    if kind is Thing.TOKEN and not may(actor, Verb.MANAGE_OTHERS, kind):
        return rows.filter(user__username=actor.name)
    if actor.kind is Kind.AGENT:
        return rows.filter(agent=actor.name)
    return rows


def least_role(verb: Verb, thing: Thing) -> Role | None:
    return _LEAST_ROLE[thing].get(verb)


def rights() -> list[tuple[Verb, Thing]]:
    """Everything that some role may do."""
    return [(verb, thing) for thing, verbs in _LEAST_ROLE.items() for verb in verbs]


def _kind_of(thing: Thing | Model) -> Thing:
    return thing if isinstance(thing, Thing) else _THING_OF[type(thing).__name__]
