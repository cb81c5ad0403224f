"""Who may do what. Each kind of actor's rights are written out here, apart from the policy's own tables."""

from itertools import product

import pytest

from skills_app.accounts import policy
from skills_app.accounts.actor import COMMAND_LINE, GUARD, RAMP, SINGLE_SIGN_ON, SYSTEM, Actor, Kind
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Forbidden, Unauthorized
from skills_app.models import User

EVERYTHING = set(product(Verb, Thing))


def rights(**things_by_verb):
    return {
        (Verb[verb.upper()], Thing(thing)) for verb, things in things_by_verb.items() for thing in things.split(", ")
    }


def on_everything(*verbs):
    return set(product(verbs, Thing))


PERSON = rights(read="own sign-in", change="own sign-in")
VIEWER = PERSON | rights(
    read="skill, temporary skill, group, agent, connection, call, evaluation, upstream, audit record, retention, "
    "team, change request, token, own account",
    change="token, own account",
)
APPROVER = VIEWER | rights(decide="call")
EDITOR = APPROVER | rights(
    read="test case, import",
    read_payloads="call, evaluation",
    change="skill, group, agent, test case, evaluation, import, upstream, change request",
    decide="change request",
    settle="call",
    TRY="skill",
)
OWNER = EDITOR | rights(read="webhook", change="connection, webhook, team", TRY="connection, webhook")
ADMIN = OWNER | rights(
    read="person",
    change="retention, person, anything else",
    erase="call",
    override_gate="skill",
    manage_others="token",
    establish="team",
)
AGENT = rights(read="call", read_payloads="call", relay_decision="call", change="temporary skill")
WATCHER = on_everything(Verb.READ) | rights(change="skill")
SERVER = EVERYTHING - on_everything(Verb.OVERRIDE_GATE, Verb.ADD_CODE)

TABLE = {
    "a visitor": (Actor.of(None), set()),
    "a person with no role": (Actor.of(User(username="u", role="")), PERSON),
    "a deactivated admin": (
        Actor.of(User(username="u", role="admin", is_active=False)),
        PERSON,
    ),  # They have none left.
    "a viewer": (Actor.of(User(username="u", role="viewer")), VIEWER),
    "an editor": (Actor.of(User(username="u", role="editor")), EDITOR),
    "an approver": (Actor.of(User(username="u", role="approver")), APPROVER),
    "an owner": (Actor.of(User(username="u", role="owner")), OWNER),
    "an editor of another team": (Actor(Kind.PERSON, "u", "", {"sales": "editor"}), EDITOR),
    "an owner limited to viewing": (Actor(Kind.PERSON, "u", "owner").limited_to(role="viewer"), VIEWER),
    "an admin": (Actor.of(User(username="u", role="admin")), ADMIN),
    "an agent called admin": (Actor.agent("admin"), AGENT),
    "the guard": (GUARD, WATCHER),
    "the ramp": (RAMP, WATCHER),
    "the command line": (COMMAND_LINE, EVERYTHING - on_everything(Verb.OVERRIDE_GATE)),
    "the server": (SYSTEM, SERVER),
    "single sign-on": (SINGLE_SIGN_ON, SERVER),
}


def test_the_table_has_every_kind_of_actor():
    assert {actor.kind for actor, _ in TABLE.values()} == set(Kind)


@pytest.mark.parametrize(("actor", "expected"), TABLE.values(), ids=TABLE)
def test_an_actor_has_these_rights_and_no_others(actor, expected):
    assert {right for right in EVERYTHING if policy.may(actor, *right)} == expected
    for right in expected:
        policy.require(actor, *right)
    for right in EVERYTHING - expected:
        with pytest.raises(Unauthorized if actor.kind is Kind.NOBODY else Forbidden):
            policy.require(actor, *right)
