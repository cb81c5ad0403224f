"""Calls that go on in the background."""

import json
from functools import partial

from aiohttp import web

from bench.features.store import ORDER
from bench.timing import median_ms, median_ms_over
from tests.harness.clients import expect
from tests.harness.long_calls import PolledJob
from tests.harness.waiting import unique, wait_until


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

    yield "Cancelling a long call, REST", median_ms_over(over_rest, calls[::3])
    yield "Cancelling a long call, MCP", median_ms_over(over_mcp, calls[1::3])
    yield (
        "Cancelling a long call, console",
        median_ms_over(lambda call: store.submit(f"/calls/{call}/cancel"), calls[2::3]),
    )
    declined = "SELECT id FROM agents_app_call WHERE skill = %s AND status = 'declined'"
    wait_until(lambda: len(store.server.sql(declined, [skill])) == count)


def progress(store, polls):
    """polls before a job is done"""
    system, job = store.system, PolledJob(store.system, unique("export"))
    quick = store.skill(system.executor("/orders"), parameters=ORDER)
    slow = store.skill(system.executor(job.path, poll={"interval_s": 0.1, "percent_path": "percent"}))
    token = {"progressToken": "job"}

    def poll(_):
        done = len(job.polls) % (polls + 1)
        return web.json_response({"percent": done}, status=202) if done else {"total": 12}

    def call(meta):
        result = store.mcp("tools/call", unique("user"), meta, name=quick, arguments={"order": 7})
        assert result["structuredContent"] == {"order": 7}

    def follow():
        stream = store.send_mcp("tools/call", unique("user"), token, capabilities={}, name=slow).text
        assert stream.startswith('event:'), stream
        *reports, last = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")]
        assert {report["method"] for report in reports} == {"notifications/progress"}
        assert last["result"]["structuredContent"] == {"total": 12}

    system.on(job.job_path, poll)
    yield "A quick call without a `progressToken`, MCP", median_ms(partial(call, None), 30)
    yield "A quick call with one, MCP", median_ms(partial(call, token), 30)
    yield "A job that is polled every 100 ms, with its progress, MCP", median_ms(follow, 3, warm_up=0)
