"""MCP's tasks extension. The conformance suite checks its wire format; these check whose a task is, and how it ends."""

import pytest

from console.runtime.mcp.tasks import EXTENSION
from tests.harness.waiting import wait_until

REVISION = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {EXTENSION: {}}},
}


@pytest.fixture
def send(server, agent):
    def request(method, user="u1", **params):
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": REVISION}
        headers |= {"Mcp-Method": method, "Mcp-Name": params.get("name") or params["taskId"], "X-User-Id": user}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": META}}
        reply = agent.post(f"{server.url}/mcp", json=message, headers=headers).json()
        return reply.get("result") or reply["error"]

    return request


def test_a_task_shows_progress_and_its_result_to_its_own_user_alone(send, runners, make_job):
    job = make_job()
    task = {"taskId": send("tools/call", name=job.skill)["taskId"]}
    wait_until(lambda: send("tasks/get", **task).get("statusMessage") == "40/100 Adding up", interval=0.03)
    for method in ("tasks/get", "tasks/cancel"):
        assert send(method, user="u2", **task)["message"] == "There is no such task."
    job.finish()
    assert wait_until(lambda: send("tasks/get", **task).get("result"))["structuredContent"] == {"total": 12}


def test_a_cancelled_task_says_that_its_action_may_have_taken_effect(send, runners, make_job):
    job = make_job()
    task = {"taskId": send("tools/call", name=job.skill)["taskId"]}
    wait_until(lambda: job.polls, interval=0.03)
    send("tasks/cancel", **task)
    ended = send("tasks/get", **task)
    assert ended["status"] == "cancelled" and "may have taken effect" in ended["statusMessage"]
