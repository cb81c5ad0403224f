"""The model client, against a server that answers and refuses as real providers do."""

import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from skills_app.connections.llm import NO_RESULT, complete, default_model
from skills_app.connections.llm.call_pieces import CallPieces
from skills_app.connections.llm.history import well_formed
from skills_app.connections.openai_api import openai_client
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors.base import Failure
from tests.harness.model import Model, events, refusal
from tests.harness.waiting import unique

HELLO = {"role": "user", "content": "Hi"}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
LIMA, OSLO = '{"city":"Lima"}', '{"city":"Oslo"}'
SIGNED = {"extra_content": {"google": {"thought_signature": "s"}}}
USE_RESPONSES = "Function tools are not supported for this model in /v1/chat/completions. Please use /v1/responses."
SUNNY = {"status": "completed", "output": [{"type": "message", "content": [{"type": "output_text", "text": "Sunny."}]}]}


@pytest.fixture
def provider():
    with Model() as service:
        yield service


def run(provider, work):
    async def with_client():
        connection = UnsealedConnection(name="llm", kind="openai", url=provider.url)
        async with openai_client(connection) as client:
            return await work(client, connection)

    return asyncio.run(with_client())


def ask(provider, *messages, said=None, **body):
    """With `said`, a list for the deltas, the reply is streamed."""

    async def note(delta):
        said.append(delta)

    body = {"model": unique("m"), "messages": [HELLO, *messages]} | body
    return run(provider, lambda *where: complete(*where, body, None if said is None else note))


def stream(*deltas, ending=("[DONE]",)):
    return events(*({"choices": [{"delta": delta}]} for delta in deltas), *ending)


def piece(index=None, id=None, name=None, arguments=None):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


SAYS_SUNNY = 'data: {"choices":[{"delta":{"content":"Sunny."}}]}\n\n'


@pytest.mark.parametrize(
    "sent",
    [
        SAYS_SUNNY + "data: [DONE]",
        "\ufeff" + SAYS_SUNNY + "data: [DONE]\n",
        "event: ping\ndata: alive\n\ndata: null\n\n" + SAYS_SUNNY + "data: [DONE]\n\n",
        SAYS_SUNNY.replace("delta", "message") + "data: [DONE]\n\n",
        SAYS_SUNNY + SAYS_SUNNY.replace("delta", "message") + "data: [DONE]\n\n",
    ],
)
def test_streams_that_are_framed_in_other_ways(provider, sent):
    provider.script(web.Response(text=sent, content_type="text/event-stream"))
    said = []
    assert (ask(provider, said=said).answer, said) == ("Sunny.", [{"content": "Sunny."}])


def test_a_stream_that_is_cut_within_an_event_has_ended_early(provider):
    provider.script(web.Response(text=SAYS_SUNNY + SAYS_SUNNY[:20], content_type="text/event-stream"))
    with pytest.raises(Failure, match="ended early"):
        ask(provider, said=[])


def joined(pieces):
    calls = CallPieces()
    for each in pieces:
        calls.add(each)
    return calls.joined()


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, "a", "w"), piece(1, "b", "w"), piece(1, arguments=OSLO), piece(0, arguments=LIMA)],
        [piece(0, "a", "w", LIMA), piece(0, "b", "w", OSLO)],
        [piece(0, "a", "w"), piece(0, arguments=LIMA), piece(0, "b", "w"), piece(0, "", "", OSLO)],
        [piece(None, "a", "w", LIMA[:4]), piece(arguments=LIMA[4:]), piece(None, "b", "w", OSLO)],
        [piece(None, "a", "w"), piece(None, "b", "w"), piece(None, "a", None, LIMA), piece(None, "b", None, OSLO)],
        [piece(0, None, "w", LIMA), piece(0, None, "w", OSLO)],
        [piece(0, "a", "w", LIMA), piece(1, "a", "w", OSLO)],
        [piece(0, "a", "w"), piece(1, None, None, LIMA[:4]), piece(2, None, None, LIMA[4:]), piece(3, "b", "w", OSLO)],
        [piece(0, "a", "w", LIMA[:4]), piece(0, "b", "w", LIMA[4:]), piece(1, "c", "w", OSLO)],
        [piece(0, "a", "w", "{}"), piece(0, arguments=LIMA), piece(1, "b", "w", {"city": "Oslo"})],
        [piece(0, "a", "w", LIMA), piece(0, "a", "w", LIMA), piece(-1, "b", "w", OSLO)],
    ],
)
def test_streamed_calls_are_told_apart(pieces):
    assert [call["function"] for call in joined(pieces)] == [{"name": "w", "arguments": each} for each in (LIMA, OSLO)]


@pytest.mark.parametrize("index", [None, 0, 1])
@pytest.mark.parametrize("order", [1, -1])
def test_a_signature_alone_belongs_to_the_call(index, order):
    [call] = joined([piece(0, "a", "w", LIMA), {"index": index} | SIGNED][::order])
    assert call == SIGNED | {"id": "a", "function": {"name": "w", "arguments": LIMA}}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": "Look."},
        {"reasoning": "Look."} | SIGNED,
        {"reasoning": "Look.", "reasoning_details": [{"type": "reasoning.text", "text": "Look.", "signature": "s"}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "Look.", "signature": "s"}]},
        {
            "content": [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Look."}]},
                {"type": "text", "text": "Sunny."},
            ]
        },
    ],
)
def test_thinking_is_shown_under_one_name_and_returned_as_it_came(provider, fields, streamed):
    written = {"role": "assistant", "content": "Sunny."} | fields
    provider.script(stream(written) if streamed else written)
    said = [] if streamed else None
    message = ask(provider, said=said).message
    assert (message["content"], message["reasoning_content"]) == ("Sunny.", "Look.")
    assert said in (None, [{"content": "Sunny.", "reasoning_content": "Look."}])
    ask(provider, message, HELLO)
    assert provider.chats[1]["messages"][1] == written


def test_a_signed_block_of_thinking_is_put_together(provider):
    pieces = [{"thinking": "Lo"}, {"thinking": "ok."}, {"thinking": "", "signature": "s"}, {"thinking": "More."}]
    provider.script(stream(*({"thinking_blocks": [each]} for each in pieces), {"content": "Sunny."}))
    ask(provider, ask(provider, said=[]).message, HELLO)
    blocks = provider.chats[1]["messages"][1]["thinking_blocks"]
    assert blocks == [{"thinking": "Look.", "signature": "s"}, {"thinking": "More."}]


def test_a_stream_is_whole_only_if_it_says_so(provider):
    words = {"content": "Sunny."}
    whole = web.json_response({"choices": [{"message": words}]})
    provider.script(stream(words), whole, stream(words, ending=()), stream(ending=[{"error": {"message": "busy"}}]))
    for _ in range(2):
        said = []
        assert (ask(provider, said=said).finish_reason, said) == ("stop", [words])
    for cause in ("ended early", "busy"):
        with pytest.raises(Failure, match=cause):
            ask(provider, said=[])


ids = st.sampled_from(["a", "b", "", None, "x" * 50])
functions = st.fixed_dictionaries(
    {"name": st.sampled_from(["w", "", "a b"]), "arguments": st.sampled_from([LIMA, "{,}", "", "[]", None, {}])}
)
histories = st.lists(
    st.fixed_dictionaries({"role": st.just("user"), "content": st.sampled_from(["Hi", [{"type": "file"}]])})
    | st.fixed_dictionaries({"role": st.just("tool"), "tool_call_id": ids, "content": st.sampled_from(["r", None])})
    | st.fixed_dictionaries(
        {
            "role": st.just("assistant"),
            "content": st.sampled_from(["Yes", "", None]),
            "tool_calls": st.lists(st.fixed_dictionaries({"id": ids, "function": functions}), max_size=2),
        }
    ),
    max_size=6,
)


@given(histories)
def test_any_history_becomes_one_that_a_strict_server_takes(history):
    open_calls, seen, previous = [], set(), None
    for message in well_formed(history):
        if message["role"] == "tool":
            assert message["tool_call_id"] == open_calls.pop(0)
        else:
            assert not open_calls and message["role"] != previous and message.get("tool_calls") != []
            assert message["content"] or message["tool_calls"]
        for call in message.get("tool_calls", []):
            assert call["id"] not in seen and 0 < len(call["id"]) <= 40 and call["function"]["name"].isidentifier()
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            seen.add(call["id"])
            open_calls.append(call["id"])
        previous = message["role"]
    assert not open_calls


def test_parts_that_are_all_text_are_sent_as_text():
    parts = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
    assert well_formed([{"role": "user", "content": parts}]) == [{"role": "user", "content": "One.\nTwo."}]


def test_results_stay_with_their_calls_when_ids_repeat():
    turn = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "w", "arguments": LIMA}}]}
    formed = well_formed([HELLO, turn, turn, HELLO, {"role": "tool", "tool_call_id": "a", "content": "late"}])
    assert [message["content"] for message in formed] == ["Hi", "", NO_RESULT, "", "late", "Hi"]


def test_a_model_that_needs_responses_gets_translated_requests_from_then_on(provider):
    provider.default = lambda chat: refusal(USE_RESPONSES)
    provider.on("/v1/responses", SUNNY)
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    shape = {"name": "n", "schema": {}}
    options = {"max_tokens": 99, "seed": 1, "reasoning_effort": "low", "tool_choice": "required", "tools": TOOLS}
    options["response_format"] = {"type": "json_schema", "json_schema": shape}
    name = unique("m")
    assert [ask(provider, picture, model=name, **options).answer for _ in range(2)] == ["Sunny."] * 2
    assert len(provider.chats) == 1
    parts = [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": "data:,", "detail": "auto"}]
    assert provider.requests[-1].json == {
        "model": name,
        "input": [{"type": "message", "role": "user", "content": parts}],
        "tools": [{"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": False}],
        "tool_choice": "required",
        "max_output_tokens": 99,
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", **shape}},
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }


@pytest.mark.parametrize(
    ("first", "second", "reported"),
    [(404, 404, "first"), (404, 400, "second"), (400, 400, "first"), (400, 404, "first"), (401, 400, "first")],
)
def test_the_refusal_that_explains_is_the_one_reported(provider, first, second, reported):
    provider.script(refusal("first", first))
    provider.on("/v1/responses", lambda request: refusal("second", second))
    with pytest.raises(Failure, match=reported):
        ask(provider, model="gpt-6")


@pytest.mark.parametrize(
    ("asked", "said", "then"),
    [
        ({}, "parameter.enable_thinking must be set to false for non-streaming calls", {"enable_thinking": False}),
        ({}, "This model only support stream mode", {"stream": True, "stream_options": {"include_usage": True}}),
        ({"temperature": 0.5, "seed": 1}, "Unsupported value: 'temperature'", {"seed": 1}),
        ({"max_tokens": 9}, "Unsupported: 'max_tokens'. Use 'max_completion_tokens'.", {"max_completion_tokens": 9}),
    ],
)
def test_a_refusal_that_names_its_cure_is_followed(provider, asked, said, then):
    provider.script(refusal(said))
    assert ask(provider, model="m", **asked).answer == "OK"
    assert provider.chats[1] == {"model": "m", "messages": [HELLO]} | then


def test_a_wrong_value_is_reported_and_not_dropped(provider):
    provider.script(refusal("temperature must be at most 2"))
    with pytest.raises(Failure, match="at most 2"):
        ask(provider, temperature=5)


def test_open_qwen_models_think_only_in_a_stream(provider):
    for options in ({}, {"said": []}, {"enable_thinking": True}):
        assert ask(provider, model="qwen3-32b", **options).answer == "OK"
    sent = [(chat.get("enable_thinking"), chat.get("stream")) for chat in provider.chats]
    assert sent == [(False, None), (None, True), (True, True)]


def test_the_default_model_is_a_recent_small_one_for_text(provider):
    listed = {"text-embedding-small": 9, "big": 8, "old-mini": 1, "new-mini": 2, "mini-tts": 9}
    provider.on("/v1/models", {"data": [{"id": name, "created": created} for name, created in listed.items()]})
    assert run(provider, default_model) == "new-mini"
    provider.on("/v1/models", {"data": []})
    with pytest.raises(Failure, match="Name a model"):
        run(provider, default_model)
