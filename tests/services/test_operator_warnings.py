"""What the inbox, the overview and the CSV file tell an operator."""

import csv
import io
import re

import pytest
from django.utils import timezone

from agents_app.call_log import sweeper
from agents_app.models import Call
from tests.harness.clients import expect


def identical_marks(console):
    """For each call on any page of the inbox, the call that it links to as identical and how many there are."""
    marks = {}
    for number in range(1, 100):
        cards = console.get("/approvals", {"page": number}).text.split("<article")[1:]
        if not cards:
            break
        for card in cards:
            mark = re.search(r'href="/calls/([^"]+)">Identical to (\d+) other waiting call', card)
            marks[re.search(r"/calls/([^/\"]+)/decision", card)[1]] = mark and (mark[1], int(mark[2]))
    return marks


def test_the_inbox_marks_identical_calls_that_could_not_be_joined(api, agent, make_skill, open_console):
    parameters = {"amount": {"type": "number"}, "password": {"type": "string"}}
    skill, other_skill = (make_skill(kind="action", parameters=parameters) for _ in range(2))
    same = {"amount": 20, "password": "hunter22"}
    first = agent.call(skill, same)["call_id"]
    different = [
        *(agent.call(skill, same | {"amount": 100 + n}) for n in range(20)),  # The repeat lands on another page.
        agent.call(skill, same | {"password": "hunter23"}),
        agent.call(skill, same, user="u1"),
        agent.call(skill, same, conversation="c1"),
        agent.call(other_skill, same),
    ]
    repeat = agent.call(skill, '{"password": "hunter22", "amount": 20.0}')["call_id"]
    console = open_console("editor")

    marks = identical_marks(console)
    assert (marks[first], marks[repeat]) == ((repeat, 1), (first, 1))
    assert {marks[call["call_id"]] for call in different} == {None}

    expect(api.post(f"/calls/{repeat}/decision", json={"approve": False}))
    assert identical_marks(console)[first] is None


@pytest.fixture
def disputed(api, agent, make_skill):
    """An approved action that timed out, was found not to have happened, and then reported its success."""
    call = agent.call(make_skill(kind="action"))
    path = f"/calls/{call['call_id']}"
    assert expect(api.post(f"{path}/decision", json={"approve": True}))["status"] == "ready"
    Call.objects.filter(id=call["call_id"]).update(deadline=timezone.now())
    sweeper.sweep()
    expect(api.post(f"{path}/outcome", json={"happened": False, "note": "=No receipt"}))
    expect(agent.post(f"{path}/result", json={"result": "done"}))
    yield expect(api.get(path))
    expect(api.delete(f"{path}/conflict"))


def test_the_overview_shows_a_disputed_call_until_it_is_dealt_with(api, disputed, open_console):
    def line(console):
        found = re.search(r'href="([^"]+)">(\d+) late answers? contradicts? what', console.get("/").text)
        return (found[1], int(found[2])) if found else (None, 0)

    editor, count = open_console("editor"), Call.objects.filter(disputed=True).count()
    assert disputed["disputed"]
    assert line(editor) == ("/approvals", count)
    assert line(open_console("viewer")) == ("/audit?action=call.conflict", count)
    expect(api.delete(f"/calls/{disputed['call_id']}/conflict"))
    assert line(editor)[1] == count - 1


def test_the_csv_says_who_made_decided_and_settled_a_call(api, agent, disputed, as_role):
    def rows(client):
        text = client.get("/calls.csv", params={"skill": disputed["skill"]}).content.decode("utf-8-sig")
        return {row["call_id"]: row for row in csv.DictReader(io.StringIO(text))}

    tried = expect(api.post("/playground/calls", json={"agent": agent.name, "skill": disputed["skill"]}))
    admin, columns = disputed["decided_by"], ("operator", "decided_by", "finding_by", "finding_happened", "late_status")
    assert admin
    as_admin, as_viewer = rows(api), rows(as_role("viewer"))
    for seen in (as_admin, as_viewer):
        assert [seen[disputed["call_id"]][name] for name in columns] == ["", admin, admin, "False", "ok"]
        assert [seen[tried["call_id"]][name] for name in columns] == [admin, "", "", "", ""]
    assert as_admin[disputed["call_id"]]["finding_note"] == "'=No receipt"
    assert "finding_note" not in as_viewer[disputed["call_id"]]
