"""Calls that wait for a person's decision or reply."""

from functools import partial

from mcp.server.mcpserver import Context
from mcp_types import InputRequiredResult

from bench.features.store import ORDER
from bench.timing import median_ms, median_ms_over
from tests.harness.clients import expect
from tests.harness.conformance_tools import asking
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.waiting import unique


def held_calls(store, count):
    """calls that wait"""
    agent, held = store.agent, {}
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER, confirmation_policy="always")

    def hold(order):
        answer = agent.call(skill, {"order": order}, user="ann")
        assert answer["status"] == "awaiting_confirmation"
        held[order] = answer["call_id"]

    def confirm(order):
        answer = expect(agent.post(f"/calls/{held[order]}/confirm", json={"approve": True, "user": "ann"}))
        assert answer["result"] == {"order": order}

    def decide(order):
        assert expect(store.api.post(f"/calls/{held[order]}/decision", json={"approve": True}))["status"] == "ok"

    def decide_in_console(order):
        assert "Approved. The call ran." in store.page(store.submit(f"/calls/{held[order]}/decision", approve="true"))

    def inbox():
        assert held[0] in store.page("/approvals")

    def give_feedback(order):
        expect(agent.post(f"/calls/{held[order]}/feedback", json={"good": False, "user": "ann"}))

    yield "Holding a call, REST", median_ms_over(hold, range(count))
    yield "The inbox, console", median_ms(inbox, 9)
    yield "Its confirmation, REST", median_ms_over(confirm, range(0, count, 3))
    yield "An operator's approval, API", median_ms_over(decide, range(1, count, 3))
    yield "An operator's approval and the next page, console", median_ms_over(decide_in_console, range(2, count, 3))
    yield "Feedback on it, REST", median_ms_over(give_feedback, range(count))
    rated = "SELECT id FROM agents_app_call WHERE skill = %s AND NOT feedback_good"
    assert len(store.server.sql(rated, [skill])) == count


def held_over_mcp(store, count):
    """calls that wait"""
    skill, asked = store.skill(store.system.executor("/orders"), parameters=ORDER, confirmation_policy="always"), {}
    call = partial(store.mcp, "tools/call", name=skill, capabilities={"elicitation": {"form": {}}})

    def hold(order):
        asked[order] = call(arguments={"order": order})
        assert asked[order]["resultType"] == "input_required"

    def confirm(order):
        replies = {key: {"action": "accept", "content": {"approve": True}} for key in asked[order]["inputRequests"]}
        result = call(arguments={"order": order}, requestState=asked[order]["requestState"], inputResponses=replies)
        assert result["structuredContent"] == {"order": order}

    yield "Holding a call, MCP", median_ms_over(hold, range(count))
    yield "Its confirmation, MCP", median_ms_over(confirm, range(count))


def upstream_questions(store, count):
    """questions that wait"""
    asked = {}

    def greet(context: Context) -> str | InputRequiredResult:
        return asking(context, user_name="What is your name?")

    with mcp_server() as upstream:
        upstream.add_tool(greet)
        connection = store.api.make_connection(upstream.url, "mcp")
        skill = store.skill({"type": "mcp", "connection": connection, "tool": "greet", "read_only": True})
        call = partial(store.mcp, "tools/call", name=skill, capabilities={"elicitation": {"form": {}}})

        def ask(user):
            asked[user] = call(user)
            assert asked[user]["resultType"] == "input_required"

        def reply(user):
            replies = {key: {"action": "accept", "content": {"name": user}} for key in asked[user]["inputRequests"]}
            assert user in str(call(user, requestState=asked[user]["requestState"], inputResponses=replies)["content"])

        users = [unique("user") for _ in range(count)]
        yield "An upstream server's question, MCP", median_ms_over(ask, users)
        yield "The reply to it, MCP", median_ms_over(reply, users)


def held_in_chat(store, count):
    """chats that wait"""
    agent, model, chats = store.new_agent(), store.model, {}
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER, confirmation_policy="always")
    expect(store.api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))

    def say(order, text):
        messages = [*chats.get(order, []), {"role": "user", "content": text}]
        answer = expect(agent.post("/chat/completions", json={"messages": messages, "user": f"user_{order}"}))
        chats[order] = [*messages, answer["choices"][0]["message"]]
        return answer

    def hold(order):
        model.script(model.calls((skill, {"order": order})))
        assert [call["arguments"] for call in say(order, f"Refund order {order}.")["pending"]] == [{"order": order}]

    def confirm(order):
        model.script(lambda chat: chat["messages"][-1]["content"])
        assert say(order, "yes")["choices"][0]["message"]["content"] == f'{{"order":{order}}}'

    yield "Holding a call, chat", median_ms_over(hold, range(count))
    yield "Its confirmation, chat", median_ms_over(confirm, range(count))
