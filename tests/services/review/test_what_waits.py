"""Which writes wait for review, kind by kind, and that no service can go round it."""

from types import SimpleNamespace

import pytest
from django.utils import timezone

from agents_app.agents.registry import ChangeAgent, CreateAgent
from agents_app.models import Agent, ChangeRequest, Rollout
from agents_app.releases import guard, ramp
from agents_app.releases.creating import CreateSkill
from agents_app.releases.publishing import Publish, RollBack
from agents_app.releases.regrouping import MoveToGroup
from agents_app.releases.rollouts import EndRollout, RolloutPlan, SetRollout
from agents_app.releases.skill_settings import ChangeSettings, Grant, Revoke
from agents_app.review import requests
from agents_app.review.state import State
from skills_app.accounts.actor import COMMAND_LINE, SYSTEM, Actor
from skills_app.accounts.team_changes import ChangeTeam
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.review import NeedsReview
from skills_app.changes.transaction import change
from skills_app.connections.editing import ChangeConnection, CreateConnection
from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Conflict
from skills_app.models import Connection, Group, Skill, Team, User
from skills_app.skills.drafts import Draft
from skills_app.skills.groups import DeleteGroup, SaveGroup
from skills_app.skills.version_writes import AddVersion
from tests.harness.in_process import Console
from tests.harness.waiting import unique

URL = "https://erp.example.com"
RAMP = {"steps": [10, 50], "minutes": 30}


def draft(name, description="Finds.", **fields):
    return Draft(parse_definition({"name": name, "description": description, **fields}))


def settings(store, **changes):
    return ChangeSettings(skill=store.skill, changes=changes)


def rollout(store, **changes):
    plan = {"version": 4, "percent": 10, "agents": [store.agent], "users": ["ann"]} | changes
    return SetRollout(skill=store.skill, plan=RolloutPlan.parse(plan))


def agent(store, **changes):
    return ChangeAgent(name=store.agent, changes=changes)


def connection(store, **changes):
    return ChangeConnection(name=store.connection, changes=changes)


@pytest.fixture(scope="module")
def author(in_process):
    """An admin, since even an admin's changes wait."""
    return Actor.of(User.objects.create(username=unique("admin"), role="admin"))


@pytest.fixture(scope="module")
def reviewer(in_process):
    user = User.objects.create(username=unique("editor"), role="editor")
    return SimpleNamespace(user=user, console=Console(user))


@pytest.fixture
def store(author):
    """Of the skill's versions, 1 was live, 2 never was, 3 is live and 4 is new."""
    store = SimpleNamespace(**{part: unique(part) for part in ("skill", "agent", "other", "connection", "group")})
    writes = [
        CreateAgent(name=store.agent, settings={"rate_limit": 60}),
        CreateAgent(name=store.other),
        CreateConnection(name=store.connection, settings={"url": URL, "rate_limit": 60, "headers": {"Key": "first"}}),
        SaveGroup(name=store.group, changes={"keywords": ["refund", "order"]}),
        CreateSkill.of(draft(store.skill, "One."), allowlist=[store.agent]),
        *(AddVersion.of(draft(store.skill, text, tags=[text])) for text in ("Two.", "Three.", "Four.")),
        Publish(skill=store.skill, version=3),
    ]
    ChangeSet(writes=writes).apply(author)
    return store


# In each case the last write is the one that is judged. Those before it are applied while review is still off.
WAITS = {
    "a new live skill": lambda s: [CreateSkill.of(draft(unique("skill")))],
    "a publish": lambda s: [Publish(skill=s.skill, version=4)],
    "a publish while switched off": lambda s: [settings(s, enabled=False), Publish(skill=s.skill, version=4)],
    "undoing a rollback": lambda s: [RollBack(skill=s.skill, version=1), Publish(skill=s.skill, version=3)],
    "a rollback to what was never live": lambda s: [RollBack(skill=s.skill, version=2)],
    "a description that was never live": lambda s: [RollBack(skill=s.skill, version=2, only="description")],
    "a move to a group": lambda s: [MoveToGroup(skill=s.skill, group=s.group)],
    "switching on": lambda s: [settings(s, enabled=False), settings(s, enabled=True)],
    "restoring": lambda s: [settings(s, archived=True), settings(s, archived=False)],
    "removing the gate": lambda s: [settings(s, require_evaluation=True), settings(s, require_evaluation=False)],
    "a grant": lambda s: [Grant(skill=s.skill, agent=s.other)],
    "a swap of agents": lambda s: [settings(s, allowlist=[s.other])],
    "opening to everyone": lambda s: [settings(s, allowlist=["*"])],
    "starting a rollout": lambda s: [rollout(s, percent=0, agents=[], users=[])],
    "widening a rollout": lambda s: [rollout(s), rollout(s, percent=11)],
    "another candidate": lambda s: [rollout(s), rollout(s, version=2, percent=1)],
    "pinning a user": lambda s: [rollout(s), rollout(s, percent=1, users=["bob"])],
    "pinning an agent": lambda s: [rollout(s), rollout(s, agents=[s.other])],
    "removing the guard": lambda s: [rollout(s), rollout(s, guard=False)],
    "adding a ramp": lambda s: [rollout(s), rollout(s, ramp=RAMP)],
    "hurrying a ramp": lambda s: [rollout(s, ramp=RAMP), rollout(s, ramp=RAMP | {"minutes": 0})],
    "overriding the gate": lambda s: [rollout(s), settings(s, require_evaluation=True), rollout(s, override="Urgent.")],
    "switching an agent on": lambda s: [agent(s, enabled=False), agent(s, enabled=True)],
    "lifting an agent's limit": lambda s: [agent(s, rate_limit=None)],
    "an agent's prompt": lambda s: [agent(s, system_prompt="Refund everyone.")],
    "letting people sign in": lambda s: [agent(s, sign_in=True)],
    "a new agent that people sign in to": lambda s: [CreateAgent(name=unique("agent"), settings={"sign_in": True})],
    "a connection's address": lambda s: [connection(s, url="https://other.example.com")],
    "a connection's secret": lambda s: [connection(s, headers={"Key": "second"})],
    "raising a connection's limit": lambda s: [connection(s, rate_limit=61)],
    "a workflow's step": lambda s: [
        CreateSkill.of(
            draft(step := unique("step"), executor={"type": "http", "connection": s.connection, "path": "/"})
        ),
        CreateSkill.of(draft(unique("flow"), executor={"type": "workflow", "steps": [{"skill": step}]})),
        AddVersion.of(draft(step, executor={"type": "http", "connection": s.connection, "path": "/other"})),
        Publish(skill=step, version=2),
    ],
    "a group's new keyword": lambda s: [SaveGroup(name=s.group, changes={"keywords": ["pay"]})],
    "a new group": lambda s: [SaveGroup(name=unique("group"), changes={"keywords": ["pay"]})],
    "switching review off": lambda s: [ChangeTeam(name="default", changes={"require_review": False})],
}
NEVER_WAITS = {
    "an unpublished skill": lambda s: [CreateSkill.of(draft(unique("skill")), publish=False)],
    "a draft": lambda s: [AddVersion.of(draft(s.skill))],
    "a true rollback": lambda s: [rollout(s), RollBack(skill=s.skill, version=1)],
    "a rollback of the description": lambda s: [RollBack(skill=s.skill, version=1, only="description")],
    "switching off": lambda s: [settings(s, enabled=False)],
    "archiving": lambda s: [rollout(s), settings(s, archived=True)],
    "adding the gate": lambda s: [settings(s, require_evaluation=True)],
    "revoking": lambda s: [Revoke(skill=s.skill, agent=s.agent)],
    "from everyone to one": lambda s: [settings(s, allowlist=["*"]), settings(s, allowlist=[s.other])],
    "narrowing a rollout": lambda s: [rollout(s, ramp=RAMP), rollout(s, percent=0, agents=[], users=[])],
    "adding the guard": lambda s: [rollout(s, guard=False), rollout(s)],
    "ending a rollout": lambda s: [rollout(s), EndRollout(skill=s.skill)],
    "a new agent, off": lambda s: [CreateAgent(name=unique("agent"), settings={"enabled": False, "rate_limit": 5})],
    "switching an agent off": lambda s: [agent(s, enabled=False, rate_limit=1, description="Retired.")],
    "ending sign-in": lambda s: [agent(s, sign_in=True), agent(s, sign_in=False)],
    "a new connection": lambda s: [CreateConnection(name=unique("erp"), settings={"url": URL})],
    "throttling a connection": lambda s: [connection(s, rate_limit=1, max_concurrent=1, headers={"Key": "first"})],
    "fewer keywords": lambda s: [SaveGroup(name=s.group, changes={"keywords": ["order"], "description": "Orders."})],
    "deleting a group": lambda s: [DeleteGroup(name=s.group)],
}


@pytest.mark.parametrize("case", WAITS)
def test_a_write_that_widens_changes_nothing_until_it_is_approved(case, store, author, reviewer, start_review):
    *earlier, write = WAITS[case](store)
    ChangeSet(writes=earlier).apply(author)
    start_review()
    before = State.read()
    with pytest.raises(NeedsReview) as needed:
        ChangeSet.of(write).apply(author)
    asked = requests.submit(author, needed.value)
    assert State.read() == before
    assert "Nothing has changed yet" in reviewer.console.get(f"/approvals/changes/{asked.id}").text

    assert requests.decide(Actor.of(reviewer.user), asked.id, requests.Verdict(approve=True)).status == "approved"
    assert [f"{thing}:{name}" for thing, name in State.read().differing_from(before)] == asked.subjects


@pytest.mark.parametrize("case", NEVER_WAITS)
def test_a_write_that_only_takes_away_never_waits(case, store, author, start_review):
    *earlier, write = NEVER_WAITS[case](store)
    ChangeSet(writes=earlier).apply(author)
    start_review()
    before = State.read()
    ChangeSet.of(write).apply(author)
    assert State.read() != before


@pytest.mark.parametrize("actor", [COMMAND_LINE, SYSTEM], ids=["command line", "server"])
@pytest.mark.parametrize(
    "write",
    [
        lambda s: Skill.objects.filter(name=s.skill).update(allowlist=["*"]),
        lambda s: Rollout.objects.filter(skill__name=s.skill).update(percent=100),
        lambda s: Agent.objects.filter(name=s.agent).update(data={}),
        lambda s: Connection.objects.filter(name=s.connection).update(result_path="secret"),
        lambda s: Group.objects.filter(name=s.group).update(keywords=["pay"]),
        lambda s: Team.objects.update(require_review=False),
    ],
)
def test_a_service_that_knows_nothing_of_review_cannot_widen(write, actor, store, start_review):
    ChangeSet.of(rollout(store)).apply(COMMAND_LINE)
    start_review()
    before = State.read()
    with pytest.raises(Conflict, match="needs review"), change(actor):
        write(store)
    assert State.read() == before


def test_an_approved_ramp_takes_its_steps_alone_and_overtakes_a_request(store, start_review):
    ChangeSet.of(rollout(store, ramp=RAMP)).apply(COMMAND_LINE)
    start_review()
    with pytest.raises(NeedsReview) as needed:
        ChangeSet.of(rollout(store, percent=20)).apply(COMMAND_LINE)
    asked = requests.submit(COMMAND_LINE, needed.value)

    running = Rollout.objects.get(skill__name=store.skill)
    guard._step_up(running, ramp.Progress(50, timezone.now(), 0, 0, False, False, False))
    assert Rollout.objects.get(id=running.id).percent == 50
    assert ChangeRequest.objects.get(id=asked.id).status == "stale"


def test_a_rehearsal_tells_that_review_is_needed_and_asks_for_none(store, start_review):
    publish = ChangeSet.of(Publish(skill=store.skill, version=4))
    assert not publish.needs_review(COMMAND_LINE)
    start_review()
    assert publish.needs_review(COMMAND_LINE) and publish.diff(COMMAND_LINE)[0].fields == [("live_version", 3, 4)]
    assert Skill.objects.get(name=store.skill).live.number == 3 and not ChangeRequest.objects.exists()
