"""Whole chats with providers that are strict, or that need the Responses API."""

import json

import pytest

from tests.harness.clients import expect
from tests.harness.model import events, refusal
from tests.harness.waiting import unique

ASKED = {"messages": [{"role": "user", "content": "Refund me."}], "user": "u1"}


@pytest.mark.parametrize("streamed", [False, True])
def test_a_responses_model_gets_its_thinking_back_after_a_confirmation(chatty, model, make_refund, configure, streamed):
    configure(model=unique("m"))
    model.default = lambda chat: refusal("Function tools are not supported here. Please use /v1/responses instead.")
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c1", "name": make_refund(), "arguments": '{"amount":3}'}
    outputs = [[thought, call], [{"type": "message", "content": [{"type": "output_text", "text": "Done."}]}]]

    def respond(request):
        response = {"status": "completed", "output": outputs.pop(0), "usage": {"total_tokens": 7}}
        if not request.json.get("stream"):
            return response
        words = {"type": "response.output_text.delta", "delta": "Done."}
        return events(words, {"type": "response.completed", "response": response})

    model.on("/v1/responses", respond)
    first = expect(chatty.post("/chat/completions", json=ASKED))
    assert first["usage"]["total_tokens"] == 7
    messages = [*ASKED["messages"], first["choices"][0]["message"], {"role": "user", "content": "yes"}]
    last = chatty.post("/chat/completions", json=ASKED | {"messages": messages, "stream": streamed}).text
    assert "Done." in last and "native" not in last
    result = {"type": "function_call_output", "call_id": "c1", "output": '{"refunded":true}'}
    assert model.requests[-1].json["input"][2:] == [thought, call, result]


def test_malformed_arguments_are_refused_and_not_sent_back_as_they_were(chatty, model, lookup):
    model.script(model.calls((lookup, '{"id": 7')))
    assert [call["status"] for call in expect(chatty.post("/chat/completions", json=ASKED))["calls"]] == ["rejected"]
    [call] = model.chats[1]["messages"][2]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"raw_arguments": '{"id": 7'}


def test_no_more_than_128_tools_are_sent(chatty, model, make_skill):
    make_skill(description="Looks up the weather.")
    wanted = make_skill(description="Refund a customer.")
    own = [{"type": "function", "function": {"name": f"own_{number}"}} for number in range(129)]
    for count in (127, 128):
        expect(chatty.post("/chat/completions", json=ASKED | {"tools": own[:count]}))
    assert [len(chat["tools"]) for chat in model.chats] == [128, 128]
    assert model.chats[0]["tools"][0]["function"]["name"] == wanted
    refused = chatty.post("/chat/completions", json=ASKED | {"tools": own})
    assert refused.status_code == 400 and "at most 128" in refused.text
