"""Fixtures for tests of long calls, in the test's own process or on a real server."""

import pytest
from aiohttp import web

from tests.harness.clients import expect
from tests.harness.waiting import wait_until


def has_progress(call):
    return call.get("progress", {}).get("done") is not None


def workflow_of(make_skill, *steps):
    return make_skill(executor={"type": "workflow", "steps": list(steps)}, confirmation_policy="never")


@pytest.fixture
def look_up(agent):
    """Look a call up repeatedly, and return it once `until` is true of it. By default, that is when it has ended."""

    def look(call, until=lambda now: now["status"] != "running"):
        def looked():
            now = expect(agent.get(f"/calls/{call['call_id']}"))
            return now if until(now) else None

        return wait_until(looked, timeout=60, interval=0.03)

    return look


class PolledJob:
    """A skill whose system answers 202. Set `status` and `body` to change what a poll gets."""

    def __init__(self, downstream, name):
        self._downstream, self.path, self.job_path = downstream, f"/{name}", f"/{name}/jobs/1"
        self.status, self.body, self.headers = 202, {"percent": 40, "says": "Adding up"}, {}
        downstream.on(self.path, {"id": 1}, status=202, headers={"Location": self.job_path})
        downstream.on(self.job_path, lambda _: web.json_response(self.body, status=self.status, headers=self.headers))

    def finish(self, body=None):
        self.body, self.status = body or {"total": 12}, 200

    @property
    def starts(self):
        return len(self._downstream.sent_to(self.path))

    @property
    def polls(self):
        return self._downstream.sent_to(self.job_path)


@pytest.fixture
def make_job(make_skill, downstream, unique):
    def make(method="POST", poll=None, **fields):
        job = PolledJob(downstream, unique("export"))
        poll = {"interval_s": 0.1, "percent_path": "percent", "message_path": "says"} | (poll or {})
        fields = {"confirmation_policy": "never"} | fields
        job.skill = make_skill(executor=downstream.executor(job.path, method, poll=poll), **fields)
        return job

    return make
