"""Calls that outlive an upgrade or a restore, and the console on a full disk."""

import pytest

from agents_app.models import Call
from skills_app import encryption
from skills_app.models import User
from tests.harness.clients import expect
from tests.harness.in_process import Console
from tests.services.test_operator_warnings import identical_marks
from tests.system.operations.test_full_disk import FILL

AMOUNT = {"amount": {"type": "integer"}}


@pytest.fixture
def console(unique):
    return Console(User.objects.create(username=unique("admin"), role="admin"), raise_request_exception=False)


@pytest.fixture
def refund(make_skill, downstream):
    return make_skill(executor=downstream.executor("/refund", "POST"), parameters=AMOUNT)


def as_held_by_0_2_0(agent):
    for call in Call.objects.filter(agent=agent.name, status="awaiting_confirmation"):
        sealed = encryption.unseal(call.sealed)
        flight = {"depth": int(bool(call.parent)), "scope": None, "progress": None, "temporary": None}
        flight |= {name: value for name, value in sealed["flight"].items() if name != "hidden"}
        old = {"answer": sealed["answer"], "handed": False, "flight": flight}
        Call.objects.filter(id=call.id).update(sealed=encryption.seal(old), likeness=None)


@pytest.mark.parametrize("in_workflow", [False, True])
def test_a_call_held_by_0_2_0_is_marked_when_resent_and_runs_once(
    api, agent, make_skill, refund, downstream, console, in_workflow
):
    downstream.on("/refund", {"by": "tok-of-ann"})
    workflow = {"type": "workflow", "steps": [{"skill": refund}]}
    skill = make_skill(executor=workflow, parameters=AMOUNT, confirmation_policy="never") if in_workflow else refund

    def send(user):
        return agent.call(skill, {"amount": 5}, user=user, context={"token": "tok-of-ann"})["confirmation"]["call_id"]

    old = send("ann")
    as_held_by_0_2_0(agent)
    again, other = send("ann"), send("bob")
    marks = identical_marks(console)
    assert (marks[old], marks[again], marks[other]) == ((again, 1), (old, 1), None)

    for _ in range(2):
        assert expect(api.post(f"/calls/{old}/decision", json={"approve": True}))["status"] == "ok"
    assert len(downstream.requests) == 1
    assert "tok-of-ann" not in str(list(Call.objects.filter(agent=agent.name).values()))


@pytest.mark.parametrize("lost", [{"version": 7}, {"skill": "made_after_the_backup"}], ids=str)
def test_a_call_whose_version_a_restore_removed_opens_and_is_settled(agent, make_skill, downstream, console, lost):
    downstream.on("/refund", {}, status=504)
    step = make_skill(executor=downstream.executor("/refund", "POST"), confirmation_policy="never")
    agent.call(make_skill(executor={"type": "workflow", "steps": [{"skill": step}]}, confirmation_policy="never"))
    calls = Call.objects.filter(agent=agent.name).order_by("id")
    calls.update(**lost)
    for page in ["/calls", "/approvals", *(f"/calls/{call.id}" for call in calls)]:
        assert console.get(page).status_code == 200, page
    console.post(f"/calls/{calls[0].id}/outcome", {"happened": "false"})
    assert [call.status for call in calls.all()] == ["failed", "failed"]


def test_the_console_names_a_full_disk(server, console, cleanup, unique):
    server.sql(FILL)
    cleanup.callback(server.sql, "DROP FUNCTION no_room CASCADE")
    page = console.post("/agents", {"name": unique("agent")})
    assert (page.status_code, "disk is full" in page.text) == (503, True)
