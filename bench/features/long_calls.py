"""Calls that go on in the background."""

from functools import partial

from bench.timing import median_ms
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
