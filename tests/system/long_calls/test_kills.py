"""Long and paused calls on a real server, whose processes are killed or restarted under them."""

import asyncio

import pytest

from tests.harness.clients import expect
from tests.harness.long_calls import has_progress, workflow_of
from tests.harness.server import Server
from tests.harness.waiting import wait_until

CODE = """
import time
from pathlib import Path

def run(params, context):
    with Path(params["starts"]).open("a") as starts:
        starts.write("x")
    context.progress(1, 4, "Counting")
    time.sleep(60)
"""


@pytest.fixture(scope="module")
def server():
    with Server() as private:
        yield private


@pytest.fixture(scope="module")
def api(server):
    return server.api


def kill(server, *kinds):
    """Returns once each process has a successor."""
    killed = [child for kind in kinds for child in server.children(kind)]
    assert killed
    for child in killed:
        child.kill()
    wait_until(lambda: len({child for kind in kinds for child in server.children(kind)} - {*killed}) == len(killed))


def test_nothing_is_lost_or_sent_twice(server, agent, make_job, make_skill, downstream, look_up):
    answer_now = asyncio.Event()
    downstream.on("/open", lambda _: answer_now.wait())
    job = make_job()
    hanging = make_skill(executor=downstream.executor("/open", "POST"), timeout_s=900, confirmation_policy="never")
    polled, sent = agent.call(job.skill), agent.call(hanging)
    look_up(polled, has_progress)
    wait_until(lambda: downstream.sent_to("/open"))

    kill(server, "web", "worker")
    swept = server.last_sweep()
    wait_until(lambda: server.last_sweep() != swept, timeout=60)  # The guard's queue is at work meanwhile.
    assert [look_up(call, bool)["status"] for call in (polled, sent)] == ["running", "running"]

    kill(server, "long-calls")
    assert look_up(sent)["status"] == "unknown"
    job.finish()
    assert look_up(polled)["result"] == {"total": 12}
    assert (job.starts, len(downstream.sent_to("/open"))) == (1, 1)


def test_python_code_reports_progress_and_is_stopped_by_cancelling(server, api, agent, look_up, tmp_path):
    (folder := tmp_path / "counting").mkdir()
    (folder / "SKILL.md").write_text("---\nname: counting\ndescription: Counts.\n---\n")
    (folder / "schema.json").write_text('{"starts": {"type": "string"}}')
    (folder / "executor.py").write_text(CODE)
    server.cli("import", folder, "--publish")
    number = expect(api.post("/skills/counting/versions", json={"timeout_s": 900}), 201)["version"]
    expect(api.post("/skills/counting/publish", json={"version": number}))
    expect(api.patch("/skills/counting", json={"allowlist": [agent.name]}))

    call = agent.call("counting", {"starts": str(starts := tmp_path / "starts")})
    assert look_up(call, has_progress)["progress"] == {"done": 1, "total": 4, "message": "Counting"}
    [runner] = server.children("long-calls")
    assert runner.children()
    expect(agent.post(f"/calls/{call['call_id']}/cancel", json={}))
    assert (look_up(call)["error"]["code"], starts.read_text()) == ("CANCELLED", "x")
    wait_until(lambda: not runner.children())


def test_a_paused_workflow_outlasts_a_restart_and_its_own_timeout(server, agent, make_skill, downstream):
    order = make_skill(executor=downstream.executor("/order"))
    refund = make_skill(executor=downstream.executor("/refund", "POST"))
    held = agent.call(workflow_of(make_skill, {"skill": order}, {"skill": refund}))
    server.stop()
    server.start()
    assert expect(agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True}))["status"] == "ok"
    assert [request.path for request in downstream.requests] == ["/order", "/refund"]
