"""The rest of a cut result is read under the same access, masking, retention and erasure as its call."""

import json
import re
from datetime import timedelta

import pytest

from agents_app.call_log import sweeper
from agents_app.call_log.retention import pruning
from agents_app.models import Attachment, Call
from tests.harness.clients import expect
from tests.harness.media import PNG

ROWS = [{"id": number, "card": f"62220000{number:08}"} for number in range(100)]
LINK = '<https://erp.example/orders?page=2>; rel="next"'


@pytest.fixture
def orders(serving):
    headers = {"Link": LINK, "X-Total-Count": "500"}
    return serving({"rows": ROWS, "next_cursor": "c2"}, headers, max_results=47, sensitive=["card"])


def asked_for(notes):
    return json.loads(re.search(r"read_result with (\{.*?\})", " ".join(notes))[1])


def test_the_model_reads_every_row_before_it_gets_the_cursor(orders, agent, downstream):
    first = agent.call(orders, user="u1")
    assert first["result"] == {"rows": ROWS[:47]} and "page=2" not in str(first) and "X-Total-Count" in str(first)
    assert "Only the first 47 of 100 items of `/rows` are shown." in str(first["notes"])
    second = agent.call("read_result", asked := asked_for(first["notes"]), user="u1")["result"]
    last = expect(agent.get(f"/calls/{first['call_id']}/result", params=asked | {"offset": second["next_offset"]}))
    assert second["content"] + last["content"] == ROWS[47:]
    assert "onward" not in second and last["next_offset"] is None
    assert last["onward"] == {"next_cursor": "c2", "headers": [f"The answer has the header Link: {LINK}"]}
    assert len(downstream.requests) == 1


def test_nobody_else_reads_it(orders, agent, make_agent, api):
    asked = asked_for(agent.call(orders, user="u1")["notes"])
    address, stranger = f"/calls/{asked['call_id']}/result", make_agent()
    for reader, user in ((agent, "u2"), (agent, ""), (stranger, "u1")):
        assert reader.call("read_result", asked, user=user)["error"]["message"] == "There is no such call."
    assert (agent.get(address, params={"user": "u2"}).status_code, stranger.get(address).status_code) == (404, 404)
    tried = {"agent": agent.name, "skill": "read_result", "arguments": asked, "user": "u1"}
    assert expect(api.post("/playground/calls", json=tried))["status"] == "rejected"


def test_a_wrong_path_or_offset_is_refused_clearly(orders, agent):
    asked = asked_for(agent.call(orders)["notes"])
    assert agent.call("read_result", asked | {"path": "/nope"})["error"]["message"] == "The result has no such part."
    assert agent.call("read_result", asked | {"offset": 10**6})["result"]["content"] == []
    assert agent.get(f"/calls/{asked['call_id']}/result", params={"offset": "-1"}).status_code == 400


def test_no_page_is_in_the_log_and_masked_values_last_as_long_as_a_sealed_answer(orders, serving, agent, monkeypatch):
    masked, plain = (asked_for(agent.call(name)["notes"]) for name in (orders, serving(list(range(9)), max_results=2)))
    page = agent.call("read_result", masked)
    assert page["result"]["content"][0] == ROWS[47]
    assert "62220000" not in str(list(Call.objects.filter(agent=agent.name).values_list()))
    monkeypatch.setattr(sweeper, "KEY_LIFETIME", timedelta(seconds=-5))
    sweeper.sweep()
    assert agent.call("read_result", masked)["error"]["message"] == "The rest of this result is no longer kept."
    assert agent.call("read_result", plain)["result"]["content"] == [2, 3]


def test_erasure_and_retention_remove_results_and_files(orders, serving, agent, api, unique):
    user, action = unique("user"), serving(PNG, kind="action", confirmation_policy="never")
    erased = [agent.call(orders, user=user), agent.call(action, user=user, headers={"Idempotency-Key": "k"})]
    other = agent.call(orders, user="other")["call_id"]
    kept = Attachment.objects.filter(call__in=[other, *(answer["call_id"] for answer in erased)])
    assert kept.count() == 3
    assert api.post("/erasures", json={"user": user}).is_success
    assert [str(row.call) for row in kept.all()] == [other]
    pruning.remove(Call.objects.filter(id=other))
    assert not kept.all()


def test_the_tool_is_listed_once_the_agent_has_had_a_result_cut(orders, agent, mcp, wait_until):
    def lists():
        return [list(agent.versions()), [tool["name"] for tool in mcp("tools/list")["tools"]]]

    wait_until(agent.versions)
    assert lists() == [[orders]] * 2
    told = json.loads(mcp("tools/call", {"name": orders})["content"][0]["text"])
    assert lists() == [[orders, "read_result"]] * 2
    page = mcp("tools/call", {"name": "read_result", "arguments": asked_for(told["notes"])})["structuredContent"]
    assert page["content"] == ROWS[47:94]


def test_the_chat_loop_offers_it_after_a_cut(orders, api, agent, model):
    def read_on(chat):
        return model.calls(("read_result", asked_for(json.loads(chat["messages"][-1]["content"])["notes"])))

    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))
    model.script(model.calls((orders, {})), read_on, "Done.")
    expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "List my orders"}]}))
    assert [len(chat["tools"]) for chat in model.chats] == [1, 2, 2]
    assert json.loads(model.chats[-1]["messages"][-1]["content"])["content"] == ROWS[47:94]


def test_a_text_of_10_mb_is_kept_to_its_end(serving, agent):
    text = "A line of the report\n" * 500_000 + "The end"
    answer = agent.call(serving(text.encode(), {"Content-Type": "text/plain"}))
    page = expect(agent.get(f"/calls/{answer['call_id']}/result", params={"offset": len(text) - 7}))
    assert (page["content"], page["total"], page["next_offset"]) == ("The end", len(text), None)
