"""Long calls, progress and questions, as the Python client and the official MCP client meet them."""

import json

import pytest

from agent_skills_client import Client
from tests.harness.conformance_tools import ask_name, with_progress
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.long_calls import has_progress
from tests.system.integrations.test_mcp import REVISIONS, Session

ANN = {"action": "accept", "content": {"name": "Ann"}}


@pytest.fixture(params=REVISIONS)
def mcp(request, server, agent):
    return Session(server.url, agent.key, request.param)


@pytest.fixture(scope="module")
def upstream(api):
    with mcp_server() as running:
        running.add_tool(ask_name)
        running.add_tool(with_progress)
        connection = api.make_connection(running.url, "mcp")
        yield lambda tool: {"type": "mcp", "connection": connection, "tool": tool, "read_only": True}


def test_the_python_client_starts_follows_and_cancels(server, agent, make_job):
    job, other, heard = make_job(), make_job("GET"), []

    def on_progress(progress):
        heard.append(progress)
        if progress["done"]:
            job.finish()

    with Client(server.url, agent.key, user="u1") as skills:
        call = skills.call(job.skill, wait=False)
        assert skills.wait(call.call_id, timeout=0.1).status == "running"
        assert call.for_model()["call_id"] == call.call_id
        assert skills.wait(call.call_id, 60, on_progress).result == {"total": 12}
        assert heard[-1] == {"done": 40, "total": 100, "message": "Adding up"}
        assert skills.call(job.skill).result == {"total": 12}
        assert skills.cancel(skills.call(other.skill, wait=False).call_id).error["code"] == "CANCELLED"


def test_a_client_without_tasks_checks_and_cancels_with_tools(mcp, make_job, look_up, wait_until):
    job = make_job("GET")
    assert list(wait_until(mcp.tools)) == [job.skill, "check_call", "cancel_call"]
    first, second = ({"call_id": mcp.refusal(job.skill)["call_id"]} for _ in range(2))
    look_up(first, has_progress)
    assert mcp.refusal("check_call", first)["progress"]["message"] == "Adding up"
    assert mcp.refusal("cancel_call", first, user="u2")["error"]["message"] == "There is no such call."
    assert mcp.refusal("cancel_call", second)["error"]["code"] == "CANCELLED"
    job.finish()
    look_up(first)
    assert json.loads(mcp.call("check_call", first).content[0].text) == {"total": 12}


def test_a_client_that_asks_for_progress_gets_it_and_then_the_result(mcp, make_job, make_skill, upstream):
    job, heard = make_job(), []

    async def on_progress(done, total, message):
        heard.append((done, total, message))
        if message:
            job.finish()

    def call(skill):
        heard.clear()
        return mcp.run(lambda client: client.call_tool(skill, progress_callback=on_progress))

    assert call(job.skill).structured_content == {"total": 12}
    assert heard == [(40, 100, "Adding up")]
    assert not call(make_skill(executor=upstream("with_progress"), timeout_s=60)).is_error
    assert [done for done, *_ in heard] == [0, 50, 100]


def test_an_upstreams_question_goes_only_to_a_client_that_can_answer(mcp, agent, make_skill, upstream):
    skill = make_skill(executor=upstream("ask_name"), timeout_s=60)
    assert "Ann" in mcp.call(skill, replies=[ANN]).content[0].text
    assert mcp.questions == ["What is your name?"]
    assert mcp.refusal(skill)["status"] == agent.call(skill)["status"] == "needs_input"


def test_a_long_calls_question_is_asked_at_the_next_check(mcp, make_skill, upstream, look_up, wait_until):
    replies = [ANN]
    started = mcp.refusal(make_skill(executor=upstream("ask_name"), timeout_s=900), replies=replies)
    call = {"call_id": started["call_id"]}
    wait_until(lambda: mcp.questions or not mcp.call("check_call", call, replies=replies))
    assert "Ann" in str(look_up(call)["result"])


def test_a_user_is_still_asked_once_the_requests_form_is_known(mcp, make_skill, downstream):
    fields = {"confirmation_policy": "on_risk", "risk": "args.amount > 5", "confirmation_message": "Pay?"}
    skill = make_skill(executor=downstream.executor("/", "POST"), parameters={"amount": {"type": "integer"}}, **fields)

    async def pay(client):
        for _ in range(12):  # Each worker sees the form.
            await client.call_tool(skill, {"amount": 1})
        return await client.call_tool(skill, {"amount": 9})

    assert not mcp.run(pay, replies=[{"action": "accept"}]).is_error
    assert mcp.questions == ["Pay?"]
