"""A row holds each payload once, and reads as if it held them all."""

import json
import random

import pytest

from agents_app.call_log.ids import new_id
from agents_app.models import Call
from agents_app.models.payloads import without_repeat
from skills_app.core.values import jsontext
from tests.harness.clients import expect

ORDER = {"id": "SO-1", "note": "Ring twice, then wait", "items": [{"name": "键盘", "sizes": [1, 2]}]}
COMPACT, SPACED = jsontext.dumps(ORDER), json.dumps(ORDER, ensure_ascii=False)


def stored(server, call):
    return server.sql("SELECT * FROM agents_app_call WHERE id = %s", [call["call_id"]])[0]


@pytest.mark.parametrize(
    ("sent", "settings"),
    [
        (COMPACT, {}),
        (SPACED + "\n", {}),
        (f'{{"code":0,"data":{COMPACT}}}', {"result_path": "data"}),
        ('Say "Ring twice", then wait\nat the door', {}),
    ],
    ids=["same", "spaced", "wrapped", "text"],
)
def test_a_keyed_call_stores_its_result_once(server, api, agent, make_skill, downstream, sent, settings):
    downstream.on("/", sent.encode())
    skill = make_skill(executor=downstream.executor(**settings))
    first, again = (agent.call(skill, headers={"Idempotency-Key": "once"}) for _ in range(2))
    assert (first["status"], again, len(downstream.requests)) == ("ok", first, 1)

    row = stored(server, first)
    assert (str(row).count("Ring twice"), row["sealed"], row["precheck"]) == (1, None, "")
    shown = expect(api.get(f"/calls/{first['call_id']}"))
    assert (shown["raw_result"], shown["result"]) == (sent, first["result"])
    assert shown["precheck"] == {"verdict": "passed", "repairs": [], "problems": []}
    found = expect(api.get("/calls", params={"agent": agent.name, "q": sent.strip()}))["results"]
    assert [call["call_id"] for call in found] == [first["call_id"]]


ROWS = {
    "next_cursor": "c2",
    "rows": [{"id": f"SO-{n}", "note": "请按门铃, then wait"} for n in range(300)],
    "total": 900,
}


@pytest.mark.parametrize(
    "sent",
    [jsontext.dumps(ROWS), json.dumps(ROWS, ensure_ascii=False), "".join(f'"SO-{n}" 已发货\n' for n in range(900))],
    ids=["same", "spaced", "text"],
)
def test_what_was_shown_of_a_clipped_result_is_stored_once(server, api, agent, make_skill, downstream, sent):
    downstream.on("/", sent.encode())
    call = agent.call(make_skill(executor=downstream.executor(), max_chars=2000, max_results=None))
    row = stored(server, call)
    assert call["truncated"] and len(row["raw_result"]) + len(row["result"]) < len(sent) + 600
    shown = expect(api.get(f"/calls/{call['call_id']}"))
    assert (shown["raw_result"], shown["result"]) == (sent, call["result"])
    found = expect(api.get("/calls", params={"agent": agent.name, "q": "SO-299"}))["results"]
    assert [each["call_id"] for each in found] == [call["call_id"]]


def test_a_held_call_seals_its_arguments_once(server, agent, make_skill, downstream):
    parameters, arguments = {"properties": {"note": {"type": "string"}}}, {"note": "n" * 30_000}
    skill = make_skill(executor=downstream.executor("/", "POST"), kind="action", parameters=parameters)
    call = agent.call(skill, arguments)
    assert len(stored(server, call)["sealed"]) < 50_000
    assert expect(agent.get(f"/calls/{call['call_id']}"))["arguments"] == call["arguments"] == arguments
    assert expect(agent.post(f"/calls/{call['call_id']}/confirm", json={"approve": True}))["status"] == "ok"
    assert downstream.requests[0].json == arguments


@pytest.mark.parametrize("sent", [COMPACT, SPACED])
def test_arguments_are_stored_once(server, api, agent, make_skill, downstream, sent):
    parameters = {"properties": {"id": {"type": "string"}, "note": {"type": "string"}, "items": {"type": "array"}}}
    downstream.on("/", {})
    call = agent.call(make_skill(executor=downstream.executor(), parameters=parameters), sent)
    assert str(stored(server, call)).count("Ring twice") == 1
    shown = expect(api.get(f"/calls/{call['call_id']}"))
    assert (shown["raw_arguments"], shown["arguments"]) == (sent, ORDER)


def test_a_retry_still_gets_what_the_log_hides(server, agent, make_skill, downstream):
    downstream.on("/", {"password": "open-sesame"})
    skill = make_skill(executor=downstream.executor())
    first, again = (agent.call(skill, headers={"Idempotency-Key": "once"}) for _ in range(2))
    assert again["result"] == {"password": "open-sesame"}
    assert "open-sesame" not in str(stored(server, first))


def test_any_raw_text_reads_back_exactly(agent):
    draw = random.Random(0)
    pieces = ["a", ",", ", ", ",  ", '":', '"', "\\", "\\u", "\n", "\0", "\x01", "%", "中", "\ud800", " ", "1"]

    def text():
        return "".join(draw.choices(pieces, k=draw.randrange(4)))

    raws, calls = {}, []
    for number in range(1000):
        value = draw.choice([text(), [text(), 1], {text(): text(), "n": [1, {}]}])
        parsed = jsontext.dumps(value)
        spelled = draw.choice([parsed, json.dumps(value, ensure_ascii=False), json.dumps(value), str(value)])
        raw = draw.choice(["", text()]) + spelled * draw.choice([1, 1, 2]) + draw.choice(["", text()])
        if number % 4 == 0:  # Only a part of the raw text is in the parsed one.
            items = [f"{n}{draw.choice(pieces[:6])}😀" for n in range(250)]
            value, shown = draw.choice([(items, items[5:200]), ("".join(items), "".join(items[:200]) + "…")])
            spelled = draw.choice([jsontext.as_text(value), json.dumps(value, ensure_ascii=False)])
            raw, parsed = text() + spelled + text(), jsontext.dumps(shown)
        rest, form = without_repeat(raw, parsed)
        facts = {"id": new_id(1e9 + number), "at": "2001-09-09T00:00Z", "agent": agent.name, "status": "ok"}
        calls.append(Call(**facts, result=parsed, raw_result=rest, raw_result_form=form))
        raws[facts["id"]] = jsontext.storable(raw)
    logged = Call.objects.filter(agent=agent.name)
    Call.objects.bulk_create(calls)
    assert {call.raw_result_form for call in calls} == {None, 1, 2, 3, 5, 6, 7}
    assert {str(call_id): raw for call_id, raw in logged.values_list("id", "raw_result")} == raws
    logged.delete()
