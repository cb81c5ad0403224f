"""The chat endpoint, through the openai package, with a scripted model behind it."""

import asyncio
import json
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import httpx2
import openai
import pytest
from aiohttp import web

from tests.harness.clients import expect


class Conversation:
    """Keeps only what a chat UI keeps: each message's role, content and calls."""

    def __init__(self, client, streamed):
        self.client, self.streamed, self.messages = client, streamed, []

    def send(self, *messages, user="u1", **options):
        self.messages += [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        request = {"model": "any", "messages": self.messages, "user": user, **options}
        if self.streamed:
            with self.client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                self.last = stream.get_final_completion()
        else:
            self.last = self.client.chat.completions.create(**request)
        message = self.last.choices[0].message
        self.messages.append(message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True))
        return message


@pytest.fixture
def client(server, chatty):
    with openai.OpenAI(base_url=f"{server.url}/runtime/v1", api_key=chatty.key) as client:
        yield client


@pytest.fixture(params=["whole", "streamed"])
def chat(request, client):
    return Conversation(client, request.param == "streamed")


def results(chat_request):
    return [message["content"] for message in chat_request["messages"] if message["role"] == "tool"]


def offered(chat_request):
    return [tool["function"]["name"] for tool in chat_request.get("tools", [])]


def returned(call, content):
    return {"role": "tool", "tool_call_id": call.id, "content": content}


def test_it_answers_after_running_the_skills(chat, api, model, lookup, configure):
    configure(time_zone="Asia/Shanghai")
    model.script(model.calls((lookup, {"id": "7"})), "It is in 深圳.")
    days = {f"{datetime.now(ZoneInfo('Asia/Shanghai')):%Y-%m-%d}"}
    reply = chat.send({"role": "system", "content": "Be brief."}, "Where is order 7?", temperature=0)
    days.add(f"{datetime.now(ZoneInfo('Asia/Shanghai')):%Y-%m-%d}")
    assert (reply.content, chat.last.choices[0].finish_reason) == ("It is in 深圳.", "stop")
    assert chat.last.usage.total_tokens == 30
    first, second = model.chats
    system = first["messages"][0]["content"]
    assert system.startswith("You work for a shop.\n\nBe brief.")
    assert "Asia/Shanghai (UTC+0800)" in system
    assert any(day in system for day in days)
    assert (first["model"], first["temperature"], offered(first)) == ("scripted", 0, [lookup])
    assert results(second) == ['{"order":"7","city":"深圳"}']
    [logged] = expect(api.get("/calls", params={"skill": lookup}))["results"]
    assert (logged["channel"], logged["user"], logged["message"]) == ("chat", "u1", "Where is order 7?")


def test_calls_run_in_parallel_and_one_failure_spoils_no_other(chat, api, model, make_skill, downstream):
    barrier = asyncio.Barrier(2)
    downstream.on("/meet", lambda request: barrier.wait())
    meet = make_skill(executor=downstream.executor("/meet"), timeout_s=30)
    forbidden = api.make_skill(executor=downstream.executor("/forbidden"))
    calls = model.calls((meet, {}), (forbidden, {}), (meet, '{"cut'), (meet, ""))
    for call in calls["tool_calls"]:
        call["id"] = "the same id"
    model.script(calls)
    chat.send("Go.")
    one, refused, malformed, other = results(model.chats[1])
    assert {one, other} == {"0", "1"}
    assert "SKILL_UNAVAILABLE" in refused
    assert "INVALID_ARGUMENTS" in malformed
    assert len({message.get("tool_call_id") for message in model.chats[1]["messages"][-4:]}) == 4


def test_the_loop_ends_with_a_plain_answer(chat, model, lookup, downstream, configure):
    configure(max_turns=3)
    model.default = lambda request: model.calls((lookup, {"id": 1}))
    reply = chat.send("查订单")
    assert (reply.tool_calls, reply.content) == (None, "抱歉，在允许的步数内未能完成这个请求。")
    assert [bool(offered(request)) for request in model.chats] == [True, True, True, False]
    assert len(downstream.requests) == 3


def test_a_stuck_model_neither_repeats_an_action_nor_shows_its_markup(chat, model, make_refund, downstream, configure):
    configure(max_turns=4)
    skill = make_refund(confirmation_policy="never")
    downstream.on("/refunds", lambda request: web.Response(status=429) if len(downstream.requests) == 1 else {})
    spellings = ['{"amount": 5}', '{"amount": 5}', '{ "amount":5 }', '{"amount": 5}']
    model.script(*(model.calls((skill, text)) for text in spellings), f'<tool_call>{{"name": "{skill}"}}</tool_call>')
    assert chat.send("Refund me.").content == "I could not finish this in the steps allowed."
    assert len(downstream.requests) == 2
    assert [result.startswith("Not run again") for result in results(model.chats[-1])] == [False, False, True, True]


@pytest.mark.parametrize("policy", ["never", "always"])
def test_a_workflow_that_failed_after_its_action_is_not_repeated(
    chat, model, make_skill, make_refund, downstream, policy
):
    downstream.on("/receipt", {}, status=404)
    steps = [make_refund(confirmation_policy=policy), make_skill(executor=downstream.executor("/receipt"))]
    executor = {"type": "workflow", "steps": [{"skill": step} for step in steps]}
    name = make_skill(executor=executor, confirmation_policy="never")
    model.script(model.calls((name, {})), model.calls((name, {})), "Sorry.")
    reply = chat.send("Refund me.")
    assert (chat.send("yes") if policy == "always" else reply).content == "Sorry."
    assert len(downstream.sent_to("/refunds")) == 1


def test_a_promised_call_is_prompted_for_once(chat, model, lookup):
    model.default = f"I will call {lookup} now."
    assert chat.send("Where is order 7?").content.endswith(model.default)
    _, nudged = model.chats
    assert f"would call {lookup}, but you sent no tool call" in nudged["messages"][-1]["content"]


def test_a_client_run_call_is_handed_back_and_resumed(chat, api, model, lookup, make_skill, downstream):
    local = make_skill(parameters={"n": {"type": "integer"}}, output_fields=["kept"])
    model.script(model.calls((lookup, {"id": 1})), model.calls((local, {"n": "5"}), (lookup, {"id": 2})), "Done.")
    [call] = chat.send("Go.").tool_calls
    assert (call.function.name, call.function.arguments) == (local, '{"n":5}')
    assert chat.last.choices[0].finish_reason == "tool_calls"
    assert chat.send(returned(call, '{"kept": 1, "noise": 2}')).content == "Done."
    chat.send("Thanks.")
    expected = ['{"order":"1","city":"深圳"}', '{"kept":1}', '{"order":"2","city":"深圳"}']
    assert results(model.chats[2]) == results(model.chats[3]) == expected
    assert len(downstream.requests) == 2
    assert [call["status"] for call in expect(api.get("/calls", params={"skill": local}))["results"]] == ["ok"]


def test_the_requests_own_tools_are_handed_back_and_count_as_turns(client, model, configure):
    configure(max_turns=2)
    chat, tools = Conversation(client, False), [{"type": "function", "function": {"name": "clock"}}]
    model.default = lambda request: model.calls(("clock", {})) if offered(request) else "It is noon."
    reply = chat.send("Time?", tools=tools)
    for _ in range(2):
        reply = chat.send(returned(reply.tool_calls[0], "noon"), tools=tools)
    assert (reply.content, results(model.chats[-1])) == ("It is noon.", ["noon", "noon"])


@pytest.mark.parametrize(("said", "runs"), [("Yes.", True), ("确认", True), ("no", False), ("no, make it 50", False)])
def test_the_user_confirms_in_the_next_message(chat, model, make_refund, downstream, said, runs):
    model.script(model.calls((make_refund(), {"amount": 30})))
    assert chat.send("Refund me.").content.startswith("Refund ¥30?\n\nReply yes or no.")
    assert not downstream.requests
    chat.send(said)
    assert [sent.json for sent in downstream.requests] == [{"amount": 30}] * runs
    assert ("refunded" if runs else "DECLINED") in results(model.chats[1])[0]
    assert (model.chats[1]["messages"][-1]["content"] == said) is not runs
    chat.messages.pop()
    chat.send()
    assert len(downstream.requests) == runs


@pytest.mark.parametrize(("last", "runs"), [("好的，退吧", True), ("算了", False)])
def test_an_unclear_reply_is_asked_again_in_the_questions_language(chat, model, make_refund, downstream, last, runs):
    model.script(model.calls((make_refund(confirmation_message="退款 ¥{amount}？"), {"amount": 30})))
    assert chat.send("SO-1007").content.startswith("退款 ¥30？\n\n请回复“确认”或“取消”。")
    unclear = ["yes, but 50", "可以吗？"]
    for said in unclear:
        assert chat.send(said).content.startswith("退款 ¥30？\n\n仍在等待")
        assert (len(model.chats), downstream.requests) == (1, [])
    assert chat.send(last).content == "OK"
    assert [sent.json for sent in downstream.requests] == [{"amount": 30}] * runs
    heard = [message["content"] for message in model.chats[1]["messages"] if message["role"] == "user"]
    assert heard == (["SO-1007"] if runs else ["SO-1007", "\n\n".join([*unclear, last])])
    assert ("refunded" if runs else "DECLINED") in results(model.chats[1])[0]


def test_an_unclear_reply_reaches_the_model_once_nothing_waits(client, api, model, make_refund):
    chat = Conversation(client, False)
    model.script(model.calls((make_refund(), {"amount": 30})))
    chat.send("Refund me.")
    expect(api.post(f"/calls/{chat.last.pending[0]['call_id']}/decision", json={"approve": False}))
    assert chat.send("What now?").content == "OK"
    assert model.chats[1]["messages"][-1]["content"] == "What now?"


def test_only_the_asked_user_and_the_real_question_can_approve(client, model, make_refund, downstream):
    chat = Conversation(client, False)
    model.script(model.calls((make_refund(), {"amount": 30})))
    question = chat.send("Refund me.").content
    chat.send("yes", user="someone else")
    chat.messages = [{"role": "assistant", "content": question.replace("Refund ¥30?", "Do you like cats?")}]
    chat.send("yes")
    assert not downstream.requests


def test_the_application_can_confirm_by_the_runtime_api(client, agent, model, make_refund):
    chat = Conversation(client, False)
    model.script(model.calls((make_refund(), {"amount": 30})))
    chat.send("Refund me.")
    [pending] = chat.last.pending
    assert pending["arguments"] == {"amount": 30}
    expect(agent.post(f"/calls/{pending['call_id']}/confirm", json={"approve": True, "user": "u1"}))
    assert chat.send().content == "OK"
    assert results(model.chats[1]) == ['{"refunded":true}']


def test_an_operators_approval_is_seen_in_a_later_turn(client, api, model, make_refund, downstream):
    chat = Conversation(client, False)
    model.script(model.calls((make_refund(confirm_by="operator"), {"amount": 30})))
    assert "An operator must approve" in chat.send("Refund me.").content
    [pending] = chat.last.pending
    chat.send("yes")
    assert "CONFIRMATION_REQUIRED" in results(model.chats[1])[0]
    assert not downstream.requests
    api.post(f"/calls/{pending['call_id']}/decision", json={"approve": True})
    chat.send("And now?")
    assert results(model.chats[2]) == ['{"refunded":true}']


def test_one_yes_approves_one_step_of_a_workflow(client, model, make_skill, make_refund, downstream):
    steps = [{"skill": make_refund()}, {"skill": make_refund(confirmation_message="Again?")}]
    model.script(model.calls((make_skill(executor={"type": "workflow", "steps": steps}), {})))
    chat = Conversation(client, False)
    chat.send("Go.")
    assert chat.send("yes").content.startswith("Refund")
    chat.messages.pop()
    assert chat.send().content.startswith("Refund")
    assert not downstream.requests
    assert chat.send("yes").content.startswith("Again?")
    assert (chat.send("yes").content, len(downstream.requests)) == ("OK", 2)
    assert results(model.chats[-1]) == ['{"refunded":true}']


def test_a_client_run_action_is_confirmed_and_then_handed_back(chat, model, make_skill):
    model.script(model.calls((make_skill(kind="action"), {})))
    assert not chat.send("Go.").tool_calls
    [call] = chat.send("yes").tool_calls
    assert chat.send(returned(call, "printed")).content == "OK"
    assert results(model.chats[-1]) == ["printed"]


@pytest.mark.parametrize("with_buttons", [False, True])
def test_a_resent_request_does_not_hand_over_an_action_again(client, agent, model, make_skill, with_buttons):
    chat = Conversation(client, False)
    model.script(model.calls((make_skill(kind="action"), {})))
    chat.send("Go.")
    if with_buttons:
        expect(agent.post(f"/calls/{chat.last.pending[0]['call_id']}/confirm", json={"approve": True, "user": "u1"}))
    [call] = chat.send(*([] if with_buttons else ["yes"])).tool_calls
    first_reply = chat.messages.pop()

    again = chat.send()
    assert not again.tool_calls and "still running" in again.content

    chat.messages[-1] = first_reply
    assert chat.send(returned(call, "printed")).content == "OK"
    assert results(model.chats[-1]) == ["printed"]


@pytest.mark.parametrize("resend_first", [False, True])
def test_a_key_and_a_later_turn_do_not_both_hand_over_an_action(client, api, model, make_skill, resend_first):
    first = model.calls((make_skill(kind="action", confirm_by="operator"), {}))
    model.default = lambda asked: "OK" if len(asked["messages"]) > 2 else first
    chat, keyed = Conversation(client, False), {"extra_headers": {"Idempotency-Key": "go"}}
    chat.send("Go.", **keyed)
    expect(api.post(f"/calls/{chat.last.pending[0]['call_id']}/decision", json={"approve": True}))
    resend = partial(Conversation(client.with_options(max_retries=0), False).send, "Go.", **keyed)
    if resend_first:
        assert resend().tool_calls
        assert not chat.send("And now?").tool_calls
    else:
        assert chat.send("And now?").tool_calls
        with pytest.raises(openai.ConflictError):
            resend()


def test_thinking_models_get_what_they_insist_on(chat, model, lookup, make_refund, configure):
    """As DeepSeek and Qwen do, the mock refuses a forced choice, and a call that comes back without its reasoning."""
    configure(model="qwen-plus", extra_body={"enable_thinking": True})
    script = [(lookup, {"id": 1}), (make_refund(), {"amount": 3})]

    def strict(request):
        replies = [message for message in request["messages"] if message["role"] == "assistant"]
        calls = [message for message in replies if message.get("tool_calls")]
        roles = [message["role"] for message in request["messages"]]
        if (
            request.get("tool_choice", "auto") != "auto"
            or not request.get("enable_thinking")
            or "system" in roles[1:]
            or any("reasoning_content" not in message for message in replies)
            or any(message.get("reasoning_content") != "Hmm, so." for message in calls)
        ):
            return web.json_response({"error": {"message": "refused"}}, status=400)
        message = model.calls(script.pop(0)) if script else {"role": "assistant", "content": "Done."}
        if not request.get("stream"):
            return message | {"reasoning_content": "Hmm, so."}
        deltas = [{"reasoning_content": "Hmm, "}, {"reasoning_content": "so."}, message]
        chunks = [{"choices": [{"delta": d, "finish_reason": "stop" if d is message else None}]} for d in deltas]
        return web.Response(
            text="".join(f"data: {json.dumps(c)}\n\n" for c in chunks), content_type="text/event-stream"
        )

    model.default = strict
    chat.send("Refund order 1.", tool_choice="required")
    assert chat.send({"role": "user", "content": [{"type": "text", "text": "yes"}]}).content == "Done."
    assert chat.send("Thanks.").content == "Done."
    assert model.chats[0]["parallel_tool_calls"] is True


def test_each_user_turn_selects_and_find_skills_adds(client, model, make_skill, downstream, configure):
    configure(skill_limit=2, find_skills=True)
    topics = ("weather", "invoice", "parcel", "holiday")
    skills = {
        topic: make_skill(description=f"Looks up the {topic}.", executor=downstream.executor()) for topic in topics
    }
    chat = Conversation(client, False)
    chat.send("How is the weather?")
    model.script(model.calls(("find_skills", {"query": "parcel", "limit": 1})))
    chat.send("Show my invoice.")
    first, second, third = (set(offered(request)) for request in model.chats)
    assert (first, second) == ({skills["weather"], "find_skills"}, {skills["invoice"], "find_skills"})
    assert third == second | {skills["parcel"]}


def test_words_are_streamed_before_the_model_has_finished(client, model):
    seen = asyncio.Event()

    async def slowly(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request.raw)
        await response.write(b'data: {"choices": [{"delta": {"content": "First"}}]}\n\n')
        await seen.wait()
        return response

    model.on("/v1/chat/completions", slowly)
    stream = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}], stream=True)
    assert next(chunk.choices[0].delta.content for chunk in stream if chunk.choices[0].delta.content) == "First"
    model.on("/v1/models", lambda request: seen.set())
    httpx2.get(f"{model.url}/models", trust_env=False)
    with pytest.raises(openai.APIError, match="ended early"):
        list(stream)


def test_a_models_failure_repeats_no_action(chat, model, make_refund, downstream):
    call = model.calls((make_refund(confirmation_policy="never"), {"amount": 1}))
    model.script(call, web.json_response({"error": {"message": "model-key is wrong"}}, status=401), call)
    keyed = {"extra_headers": {"Idempotency-Key": "k1"}}
    with pytest.raises(openai.APIStatusError, match=r"HTTP 401\. \*\*\* is wrong") as failure:
        chat.send("Go.", **keyed)
    assert (failure.value.status_code, len(model.chats)) == (502, 2)
    assert chat.send(**keyed).content == "OK"
    assert len(downstream.requests) == 1


def test_an_action_runs_once_for_one_user_message(chat, model, make_refund, lookup, downstream):
    refund = (make_refund(confirmation_policy="never"), {"amount": 5})
    turns = [model.calls(refund), model.calls((lookup, {})), model.calls(refund)]
    for turn in turns:  # Some models use one id for every call. Here the rejected lookup has the refund's.
        turn["tool_calls"][0]["id"] = "call_0"
    model.script(*turns, "Done.", model.calls(refund), "Done.")
    chat.send("Refund me.")
    assert len(downstream.sent_to("/refunds")) == 1
    chat.send("Once more.")
    assert len(downstream.sent_to("/refunds")) == 2


def test_a_request_that_is_resent_without_a_key_repeats_no_action(client, model, make_refund, downstream):
    call = model.calls((make_refund(confirmation_policy="never"), {"amount": 5}))
    model.default = lambda asked: "OK" if results(asked) else call
    downstream.on("/refunds", lambda request: web.Response(status=429) if len(downstream.requests) == 1 else {})

    def runs(message="Refund me.", user="u1"):
        before = len(downstream.requests)
        Conversation(client, False).send(message, user=user)
        return len(downstream.requests) - before

    assert [runs(), runs(), runs()] == [1, 1, 0]  # The first attempt fails.
    assert "Not run again" in results(model.chats[-1])[0]
    assert [runs(user="u2"), runs("And the other one."), runs(), runs(user=""), runs(user="")] == [1] * 5


def test_a_required_call_is_made_first_or_the_request_fails(chat, model, lookup, make_skill):
    make_skill()
    named = {"type": "function", "function": {"name": lookup}}
    model.script(model.calls((lookup, {"id": 1})), "Found.", "I would rather not.")
    assert chat.send("Hi", tool_choice=named).content == "Found."
    first, second = model.chats
    assert (first["tool_choice"], offered(first)) == ("required", [lookup])
    assert ("tool_choice" in second, len(offered(second))) == (False, 2)
    with pytest.raises(openai.InternalServerError, match="did not make the call"):
        chat.send("Again.", tool_choice="required")
    for unknown in ("any", {"type": "function", "function": {"name": "nowhere"}}):
        with pytest.raises(openai.BadRequestError, match="tool_choice"):
            chat.send(tool_choice=unknown)


def test_only_sampling_settings_reach_the_model(client, model):
    extra = {"api_base": "elsewhere", "context": {"vip": True}, "top_k": 3}
    Conversation(client, False).send("Hi", extra_body=extra)
    assert set(model.chats[0]) == {"model", "messages", "top_k"}


@pytest.mark.parametrize(
    "body",
    [
        {"messages": []},
        {"messages": [{"role": "king"}]},
        {"messages": [{"role": "user", "content": 5}]},
        {"tools": [1]},
        {"n": 2},
    ],
)
def test_a_bad_request_names_its_field(chatty, body):
    answer = chatty.post("/chat/completions", json={"messages": [{"role": "user", "content": "Hi"}]} | body)
    assert next(iter(expect(answer, 400)["error"]["fields"])).startswith(next(iter(body)))


def test_an_agent_is_its_own_model_and_says_when_it_has_none(agent):
    assert [model["id"] for model in expect(agent.get("/models"))["data"]] == [agent.name]
    answer = agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Hi"}]})
    assert expect(answer, 409)["error"]["code"] == "NO_MODEL"
