import csv
import io
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agents_app.call_log import search, selectors
from skills_app.accounts.actor import SYSTEM
from tests.harness.clients import expect

CITY = {"properties": {"city": {"type": "string"}, "count": {"type": "integer"}}}


@pytest.fixture
def skill(make_skill, downstream):
    downstream.on("*", {"weather": "Drizzle", "station": "内部-7"})
    return make_skill(parameters=CITY, executor=downstream.executor(), output_fields=["weather"])


def rows_of(response):
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def test_a_call_shows_its_three_stages(api, agent, skill):
    answer = agent.call(skill, '{"count": "3", "city": "\\u6df1\\u5733"}', id="call_1", user="u1", message="Rain?")
    call = expect(api.get(f"/calls/{answer['call_id']}"))
    assert {name: call[name] for name in answer} == answer
    assert (call["agent"], call["user"], call["message"]) == (agent.name, "u1", "Rain?")
    assert call["raw_arguments"].startswith('{"count": "3"')
    assert call["arguments"] == {"count": 3, "city": "深圳"}
    assert [repair["field"] for repair in call["precheck"]["repairs"]] == ["count"]
    assert "station" in call["raw_result"]
    assert call["duration_ms"] > 0


def test_a_call_that_is_not_there(api):
    for call_id in ("nonsense", "01a2d57e-67f0-743b-889b-203aab2641b8"):
        assert expect(api.get(f"/calls/{call_id}"), 404)["error"]["code"] == "NOT_FOUND"
        assert api.post(f"/calls/{call_id}/decision", json={"approve": True}).status_code == 404


def test_filters(agent, skill, listed):
    first = agent.call(skill, user="u1", conversation="c1")["call_id"]
    between = datetime.now(UTC)
    rejected = agent.call(skill, {"count": "many"}, user="u2")["call_id"]
    absent = agent.call("no_such_skill")["call_id"]
    assert listed() == [absent, rejected, first]
    assert listed(skill=skill) == listed(version=1) == [rejected, first]
    assert listed(status="ok") == listed(user="u1") == listed(conversation="c1") == [first]
    assert listed(status="rejected", skill=skill) == [rejected]
    assert listed(since=between.astimezone(timezone(timedelta(hours=8))).isoformat()) == [absent, rejected]
    assert listed(until=between.replace(tzinfo=None).isoformat()) == [first]
    assert listed(since="0001-01-01", until="9999-12-31") == listed(until="2420-10-12T08:55+17:54") == listed()
    assert listed(version=2) == listed(user="a\0b") == []


def test_an_offset_typed_without_encoding_its_plus(api, agent, skill):
    agent.call(skill)
    soon = (datetime.now(UTC) + timedelta(hours=4)).strftime("%Y-%m-%dT%H:%M:%S")
    assert len(expect(api.get(f"/calls?agent={agent.name}&since={soon}+08:00"))["results"]) == 1


@pytest.mark.parametrize("name", ["status", "version", "since", "after", "limit", "skil"])
def test_a_bad_filter_is_named(api, name):
    for path in ("/calls", "/calls.csv"):
        assert name in expect(api.get(path, params={name: "x"}), 400)["error"]["fields"]


def test_search(agent, skill, listed):
    escaped = agent.call(skill, '{"city": "\\u6df1\\u5733\\u5e02"}')["call_id"]
    broken = agent.call(skill, '{"city": "\\u6df1\\u5733')["call_id"]
    odd = agent.call(skill, {"city": 'C:\\"100%_"'}, message="Über alles")["call_id"]
    assert listed(q="深圳") == [broken, escaped]
    assert listed(q="dRIZZLE") == listed(q="内部-7") == [odd, escaped]
    assert listed(q='C:\\"100%_') == listed(q="%") == listed(q="über") == listed(q=odd.upper()) == [odd]
    assert listed(q="北京") == listed(q="\0") == []


def test_pages_do_not_shift_when_calls_arrive(api, agent, skill):
    made = [agent.call(skill, {"city": "Oslo"})["call_id"] for _ in range(5)]
    for filters in ({}, {"q": "oslo"}):
        seen, page = (
            [],
            {"next": str(api.build_request("GET", "/calls", params={"skill": skill, "limit": 2} | filters).url)},
        )
        while page["next"]:
            page = expect(api.get(page["next"]))
            seen += [call["call_id"] for call in page["results"]]
            made.append(agent.call(skill, {"city": "Oslo"})["call_id"])
        assert seen == made[: len(seen)][::-1]
        assert len(seen) >= 5


def test_a_long_search_pauses_and_goes_on(agent, skill, monkeypatch):
    made = [agent.call(skill, {"city": "Oslo" if n % 4 == 0 else "Rome"})["call_id"] for n in range(9)]
    for name, value in {"FIRST_CHUNK": 2, "SCAN_CHUNK": 2, "SCAN_SECONDS": 0}.items():
        monkeypatch.setattr(search, name, value)
    wanted, after, seen = search.CallFilter(skill=skill, q="oslo"), "", []
    while True:
        found = selectors.find_calls(SYSTEM, wanted, str(after))
        seen += [str(call.id) for call in found.calls]
        if (after := found.after) is None:
            break
        seen.append("paused" if found.ran_out_of_time else "full")
    assert seen == [made[8], "paused", "paused", made[4], "paused", "paused", made[0]]


def test_viewers_read_no_payloads(agent, skill, downstream, as_role):
    fine = agent.call(skill, {"city": "Private"}, message="Private")["call_id"]
    downstream.on("*", {"message": "Private"}, status=400)
    failed = agent.call(skill, {"city": "Private"})["call_id"]
    viewer = as_role("viewer")
    for path in (f"/calls/{fine}", f"/calls/{failed}", f"/calls?skill={skill}", f"/calls.csv?skill={skill}"):
        assert "Private" in as_role("editor").get(path).text
        seen = viewer.get(path).text
        assert skill in seen
        assert not [word for word in ("Private", "Drizzle") if word in seen]
    assert expect(viewer.get(f"/calls/{failed}"))["error"] == {"code": "DOWNSTREAM_ERROR"}
    assert viewer.get("/calls?q=Private").status_code == viewer.get("/calls.csv?q=Private").status_code == 403


def test_csv_keeps_text_as_text(api, agent, skill):
    agent.call(skill, "=1+1", user="+1", conversation="＝1", message=' @SUM(1),\n"深圳"')
    [row] = rows_of(api.get("/calls.csv", params={"skill": skill}))
    assert [row[name] for name in ("raw_arguments", "user", "conversation")] == ["'=1+1", "'+1", "'＝1"]
    assert row["message"].removeprefix("'").strip() == '@SUM(1),\n"深圳"'
    assert row["message"].startswith("'")


def test_csv_streams_past_one_page(api, agent, make_skill):
    skill = make_skill()
    batch = {"tool_calls": [{"id": f"c{n}", "function": {"name": skill, "arguments": "["}} for n in range(50)]}
    for _ in range(21):
        expect(agent.post("/calls/batch", json=batch))
    response = api.get("/calls.csv", params={"skill": skill})
    assert "content-length" not in response.headers
    ids = [row["call_id"] for row in rows_of(response)]
    assert ids == sorted(set(ids), reverse=True)
    assert len(ids) == 1050


def test_an_operator_decides_over_the_api(api, agent, make_skill, downstream, as_role):
    downstream.on("*", {"paid": True})
    skill = make_skill(executor=downstream.executor("/pay", "POST"))
    approved, declined = (f"/calls/{agent.call(skill)['call_id']}/decision" for _ in range(2))
    assert as_role("viewer").post(approved, json={"approve": True}).status_code == 403
    assert api.post(approved, json={"approve": "false"}).status_code == 400
    assert expect(api.post(declined, json={"approve": False}))["status"] == "declined"
    assert not downstream.requests
    assert expect(as_role("editor").post(approved, json={"approve": True}))["result"] == {"paid": True}
    assert len(downstream.requests) == 1


def test_the_search_finds_a_user_or_a_conversation_by_part_of_its_id(agent, listed):
    call = agent.call("anything", user="Customer-77", conversation="ticket-9")["call_id"]
    agent.call("anything")
    assert listed(q="customer-7") == listed(q="ticket-9") == [call]


def test_the_csv_has_the_errors_message_for_editors_and_rounded_durations(api, as_role, agent, add_row):
    error = '{"code": "EXECUTOR_ERROR", "message": "=No such order", "action": ""}'
    add_row("orders", status="failed", error_code="EXECUTOR_ERROR", error=error, duration_ms=12.3456789)
    full, limited = (client.get("/calls.csv", params={"agent": agent.name}).text for client in (api, as_role("viewer")))
    [row] = csv.DictReader(full.splitlines())
    assert (row["error_message"], row["duration_ms"]) == ("'=No such order", "12.3")
    assert "No such order" not in limited
