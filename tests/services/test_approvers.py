"""What an approver may do, and revealing the sensitive values of a held call."""

import json

import pytest
from django.test import override_settings

from console.models import Submission
from skills_app.models import AuditRecord, User
from tests.harness.clients import expect
from tests.harness.in_process import Console

IBAN, STAFF_ID, PASSWORD, API_KEY = "DE89370400440532013000", "staff-73410", "hunter2-hunter2", "sk-of-the-bank-123456"


@pytest.fixture
def pay(api, make_skill, downstream):
    bank = api.make_connection(downstream.url, headers={"Authorization": f"Bearer {API_KEY}"})
    return make_skill(
        kind="action",
        executor=downstream.executor("/pay", "POST") | {"connection": bank},
        parameters={name: {"type": "string"} for name in ("iban", "staff", "password", "note")},
        sensitive=["iban", "staff", "password"],
        bind={"staff": "context.staff"},
        confirm_by="operator",
    )


@pytest.fixture
def held(agent, pay):
    arguments = {"iban": IBAN, "password": PASSWORD, "note": f"{IBAN} {STAFF_ID} {API_KEY}"}
    answer = agent.call(pay, arguments, context={"staff": STAFF_ID})
    assert answer["status"] == "awaiting_confirmation"
    return answer["call_id"]


def test_only_sensitive_values_are_revealed_and_it_is_audited(api, as_role, held):
    approver = as_role("approver")
    revealed = approver.post(f"/calls/{held}/reveal")
    assert expect(revealed)["arguments"] == {"iban": IBAN, "staff": "***", "password": "***", "note": f"{IBAN} *** ***"}
    assert revealed.headers["Cache-Control"] == "no-store"
    record = AuditRecord.objects.get(action="call.reveal", target=held)
    assert (record.actor, record.before, record.after) == (expect(approver.get("/me"))["name"], None, None)
    assert expect(approver.get(f"/calls/{held}"))["arguments"]["iban"] == "***"


def test_it_takes_the_right_to_decide_and_a_call_that_still_waits(as_role, held):
    approver = as_role("approver")
    expect(as_role("viewer").post(f"/calls/{held}/reveal"), 403)
    expect(approver.post(f"/calls/{held}/decision", json={"approve": True}))
    assert expect(approver.post(f"/calls/{held}/reveal"), 409)["error"]["code"] == "NOT_HELD"
    assert not AuditRecord.objects.filter(action="call.reveal", target=held).exists()


def test_a_step_reveals_what_its_workflow_marks_but_not_what_it_binds(api, agent, make_skill, downstream):
    step = make_skill(kind="action", executor=downstream.executor("/pay", "POST"), parameters={"to": {}, "by": {}})
    steps = [{"skill": step, "input_mapping": {"to": "iban", "by": "staff"}}]
    workflow = make_skill(
        executor={"type": "workflow", "steps": steps},
        parameters={"iban": {}, "staff": {}},
        sensitive=["iban", "staff"],
        bind={"staff": "context.staff"},
        confirmation_policy="never",
    )
    answer = agent.call(workflow, {"iban": IBAN}, context={"staff": STAFF_ID})
    for call_id in (answer["call_id"], answer["confirmation"]["call_id"]):
        assert expect(api.post(f"/calls/{call_id}/reveal"))["arguments"] == {"to": IBAN, "by": "***"}


def test_the_console_shows_it_on_request_and_keeps_no_copy(open_console, held):
    console = open_console("approver")
    page = console.get(f"/calls/{held}").text
    assert f"/calls/{held}/reveal" in page
    assert IBAN not in page
    assert IBAN in console.post(f"/calls/{held}/reveal").text
    assert Submission.objects.latest("at").sealed_answer == ""


def test_an_approver_reads_and_changes_nothing_else(as_role, agent, make_skill, downstream, pay):
    approver, query = as_role("approver"), make_skill(executor=downstream.executor("/find"), parameters={"q": {}})
    call_id = agent.call(query, {"q": "private words"})["call_id"]
    assert "private words" not in json.dumps(expect(approver.get(f"/calls/{call_id}")))
    expect(approver.get(f"/calls/{call_id}/files/1"), 403)
    expect(approver.patch(f"/skills/{pay}", json={"enabled": False}), 403)
    expect(approver.post(f"/calls/{call_id}/outcome", json={"happened": True}), 403)


@pytest.mark.parametrize(("role", "page"), [("approver", "/approvals"), ("editor", "/")])
@override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"])  # Quick, for a test.
def test_an_approver_signs_in_to_the_inbox(unique, role, page):
    user = User.objects.create_user(unique(role), password=PASSWORD, role=role)
    answer = Console().post("/sign-in", {"username": user.username, "password": PASSWORD})
    assert answer.headers["Location"] == page
