"""The services and selectors around calls ask the policy themselves, whichever page or program uses them."""

from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync

from agents_app import pipeline
from agents_app.approvals.selectors import held_calls
from agents_app.call_log import selectors
from agents_app.call_log.retention import erasure, pruning
from agents_app.call_log.retention.selectors import traces_of
from agents_app.call_log.search import CallFilter
from agents_app.call_log.statistics import selectors as statistics
from agents_app.chat import playground
from agents_app.evaluations import cases, runs
from agents_app.evaluations import selectors as evaluations
from agents_app.overview.selectors import attention
from agents_app.routing.selectors import model_status
from skills_app.accounts.actor import Actor, Kind
from skills_app.core.errors import Forbidden, NotFound, Unauthorized
from skills_app.skills.selectors import get_skill

VIEWER, EDITOR = (Actor(Kind.PERSON, role, role) for role in ("viewer", "editor"))
NOBODY = Actor(Kind.NOBODY, "")
SOMEONE = erasure.EndUser(user="u1")

DECISIONS = {
    "decide": lambda who, call: async_to_sync(pipeline.decide)(who, call.id, True),
    "record a finding": lambda who, call: pipeline.record_finding(who, call.id, True),
    "resolve a conflict": lambda who, call: pipeline.resolve_conflict(who, call.id),
}
FOR_EDITORS = DECISIONS | {
    "open the inbox": lambda who, call: held_calls(who),
    "search": lambda who, call: selectors.find_calls(who, CallFilter(q="Private")),
    "search previews": lambda who, call: selectors.find_previews(who, CallFilter(q="Private")),
    "export a search": lambda who, call: selectors.export_columns(who, CallFilter(q="Private")),
    "try a skill": lambda who, call: playground.call(
        who, playground.PlaygroundCall(agent=call.agent, skill=call.skill)
    ),
    "chat": lambda who, call: playground.chat(who, playground.PlaygroundChat(agent=call.agent, messages=[])),
    "replay": lambda who, call: playground.replay(who, call.id, playground.Replay()),
    "list cases": lambda who, call: evaluations.find_cases(who),
    "add a case": lambda who, call: cases.create_case(who, {"message": "Hello", "skill": call.skill}),
    "make a case from a call": lambda who, call: cases.case_from_call(who, call.id),
    "import cases": lambda who, call: cases.import_cases(who, b"message,skill\n"),
    "evaluate": lambda who, call: runs.create_evaluation(who, call.skill, {}),
}
FOR_ADMINS = {
    "set the retention": lambda who: pruning.set_days(who, pruning.Retention(days=30)),
    "count an end user's traces": lambda who: traces_of(who, SOMEONE),
    "erase an end user": lambda who: erasure.erase(who, SOMEONE),
}
FOR_VIEWERS = {
    "list calls": lambda who: selectors.find_calls(who, CallFilter()),
    "health": statistics.health,
    "totals": statistics.totals,
    "attention": attention,
    "evaluations": evaluations.find_evaluations,
    "routing": model_status,
}


@pytest.fixture
def held(agent, make_skill):
    skill = make_skill(kind="action", parameters={"city": {"type": "string"}})
    answer = agent.call(skill, {"city": "Private"}, message="Private")
    assert answer["status"] == "awaiting_confirmation"
    return SimpleNamespace(id=answer["call_id"], agent=agent.name, skill=skill)


@pytest.mark.parametrize("action", FOR_EDITORS)
def test_a_viewer_is_refused(held, action):
    with pytest.raises(Forbidden, match="approver role" if action in ("decide", "open the inbox") else "editor role"):
        FOR_EDITORS[action](VIEWER, held)


@pytest.mark.parametrize("action", FOR_ADMINS)
def test_an_editor_is_refused(action):
    with pytest.raises(Forbidden, match="admin role"):
        FOR_ADMINS[action](EDITOR)


@pytest.mark.parametrize("read", FOR_VIEWERS)
def test_reading_needs_a_sign_in(read):
    FOR_VIEWERS[read](VIEWER)
    with pytest.raises(Unauthorized):
        FOR_VIEWERS[read](NOBODY)


@pytest.mark.parametrize("action", DECISIONS)
def test_an_agent_cannot_act_as_an_operator_on_its_own_call(held, action):
    with pytest.raises(Forbidden):
        DECISIONS[action](Actor.agent(held.agent), held)


def test_an_agent_reads_only_its_own_calls(held):
    assert selectors.get_call(Actor.agent(held.agent), held.id).message == "Private"
    with pytest.raises(NotFound):
        selectors.get_call(Actor.agent("another"), held.id)


def test_no_selector_gives_a_viewer_a_payload(held):
    def calls_seen_by(who):
        wanted = CallFilter(skill=held.skill)
        previews = selectors.find_previews(who, wanted, arguments=100, message=100)
        return [selectors.get_call(who, held.id), *selectors.find_calls(who, wanted).calls, *previews.calls]

    assert ["Private" in str(vars(call)) for call in calls_seen_by(EDITOR)] == [True] * 3
    for call in calls_seen_by(VIEWER):
        assert "Private" not in str(vars(call))
        assert (call.message, call.raw_arguments, call.raw_result, call.sealed) == (None,) * 4


def test_a_viewer_can_count_cases_and_trials_but_not_read_or_change_them(held):
    skill = get_skill(VIEWER, held.skill)
    case = cases.case_from_call(EDITOR, held.id)
    evaluation = runs.create_evaluation(EDITOR, held.skill, {"connection": ""})
    assert evaluations.case_counts(VIEWER, skill) == {"own": 1, "others": 0}
    assert evaluations.progress(VIEWER, evaluation).total == 1
    for who, expected in ((EDITOR, ["Private"]), (VIEWER, [])):
        assert [each.message for each in evaluations.cases_expecting(who, skill)] == expected
        assert [each.message for each in evaluations.find_trials(who, evaluation)] == expected
    with pytest.raises(Forbidden):
        cases.update_case(VIEWER, case.id, {"message": "Changed"})
    with pytest.raises(Forbidden):
        cases.delete_case(VIEWER, case.id)
    with pytest.raises(Forbidden):
        runs.cancel(VIEWER, evaluation.id)
    assert runs.cancel(EDITOR, evaluation.id).status == "cancelled"
