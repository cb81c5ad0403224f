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
        rest, form = without_repeat(raw, parsed)
        facts = {"id": new_id(1e9 + number), "at": "2001-09-09T00:00Z", "agent": agent.name, "status": "ok"}
        calls.append(Call(**facts, result=parsed, raw_result=rest, raw_result_form=form))
        raws[facts["id"]] = jsontext.storable(raw)
    logged = Call.objects.filter(agent=agent.name)
    Call.objects.bulk_create(calls)
    assert {call.raw_result_form for call in calls} == {None, 1, 2, 3}
    assert {str(call_id): raw for call_id, raw in logged.values_list("id", "raw_result")} == raws
    logged.delete()
