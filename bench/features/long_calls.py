"""Calls that go on in the background, and calls that report their progress."""

import json
from functools import partial

from bench.features.store import ORDER
from bench.timing import median_ms, median_ms_over
from tests.harness.clients import expect
from tests.harness.imports.files import grant, write
from tests.harness.long_calls import PolledJob
from tests.harness.waiting import unique, wait_until

_REPORTING = """
def run(params, context):
    for done in range(params["reports"]):
        context.progress(done + 1, params["reports"], "Adding up")
    return {"total": 12}
"""


def long_calls(store, count):
    """jobs at once, each done at its first poll"""
    job = PolledJob(store.system, unique("export"))
    job.finish({"total": 12})
    skill = store.skill(store.system.executor(job.path, poll={"interval_s": 0.1}))

    def run():
        tasks = {user: store.mcp("tools/call", user, name=skill)["taskId"] for user in map(str, range(count))}
        for user, task in tasks.items():
            look = partial(store.mcp, "tasks/get", user, taskId=task)
            assert wait_until(lambda look=look: look().get("result"))["structuredContent"] == {"total": 12}

    yield "Long calls as tasks, until all have a result, MCP", median_ms(run, 3, warm_up=1)


def cancelling(store, count):
    """jobs that run"""
    agent, job = store.agent, PolledJob(store.system, unique("export"))
    skill = store.skill(store.system.executor(job.path, poll={"interval_s": 30}), parameters=ORDER)
    calls = [agent.call(skill, {"order": order}, user="ann")["call_id"] for order in range(count)]
    wait_until(lambda: job.starts == count)

    def over_rest(call):
        expect(agent.post(f"/calls/{call}/cancel", json={"user": "ann"}))

    def over_mcp(call):
        store.mcp("tools/call", name="cancel_call", arguments={"call_id": call})

    def in_console(call):
        store.submit(f"/calls/{call}/cancel")

    yield "Cancelling a long call, REST", median_ms_over(over_rest, calls[::3])
    yield "Cancelling a long call, MCP", median_ms_over(over_mcp, calls[1::3])
    yield "Cancelling a long call, console", median_ms_over(in_console, calls[2::3])
    declined = "SELECT id FROM agents_app_call WHERE skill = %s AND status = 'declined'"
    wait_until(lambda: len(store.server.sql(declined, [skill])) == count)


def progress(store, count):
    """reports from a Python skill"""
    skill, token = f"reporting{count}", {"progressToken": "job"}
    files = {"SKILL.md": "Adds up.", "schema.json": {"reports": {"type": "integer"}}, "executor.py": _REPORTING}
    store.server.cli("import", write(store.server.scratch / skill, files), "--publish")
    grant(store.api, store.agent, [skill])

    def without_token():
        result = store.mcp("tools/call", unique("user"), name=skill, arguments={"reports": count})
        assert result["structuredContent"] == {"total": 12}

    def with_token():
        stream = store.send_mcp("tools/call", unique("user"), token, name=skill, arguments={"reports": count}).text
        *reports, last = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")]
        assert [report["params"]["progress"] for report in reports] == list(range(1, count + 1))
        assert last["result"]["structuredContent"] == {"total": 12}

    yield "A call without a `progressToken`, MCP", median_ms(without_token, 20)
    yield "A call with one, and its stream of progress, MCP", median_ms(with_token, 20)
