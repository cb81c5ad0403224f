"""Puts a server under load, and then checks that its answers, its log and the downstream's requests agree."""

import asyncio
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import httpx2
import psycopg

from tests.harness.downstream import Downstream
from tests.harness.traffic import Traffic
from tests.harness.waiting import wait_until

PARAMETERS = {"type": "object", "properties": {"mark": {"type": "string"}}, "required": ["mark"]}


@dataclass
class Verdict:
    answered: int
    ran: int
    unknown: int
    recovery_s: float
    violations: dict  # what must not happen, and how often it did

    @property
    def broken(self):
        return {name: count for name, count in self.violations.items() if count}


class Trial:
    """Two action skills are called without pause, at each node in turn. One is switched off by the end."""

    def __init__(self, server, *other_nodes):
        self.server, self.urls = server, [node.url for node in (server, *other_nodes)]
        self.behave = self.behave_well
        self.note = ""
        self.switched_off_at = None

    def run(self, fault):
        with ExitStack() as stack:
            self._prepare(stack)
            with self.traffic() as self.load:
                self.wait_for_success()
                fault(self)
                ended = time.monotonic()
                self.switch_off()
                self.wait_for_success()
                recovery_s = time.monotonic() - ended
            self._wait_for_background_jobs()
            return self._judge(recovery_s)

    def traffic(self, **options):
        self._loads.append(Traffic(self.urls, self.agent.key, [self.steady, self.switched], **options))
        return self._loads[-1]

    def switch_off(self):
        def acknowledged():
            with suppress(httpx2.TransportError):
                return self.server.api.patch(f"/skills/{self.switched}", json={"enabled": False}).status_code == 200

        wait_until(acknowledged)
        self.switched_off_at = self.switched_off_at or time.monotonic()

    def wait_for_success(self, count=20):
        since = time.monotonic()
        wait_until(lambda: sum(answer["status"] == "ok" for answer in self.load.answers(since)) >= count, timeout=120)

    async def behave_well(self, request):
        await asyncio.sleep(0.05)  # so that calls are in flight whenever a fault strikes
        return {"done": True}

    def _prepare(self, stack):
        api, self._loads = self.server.api, []
        self.downstream = stack.enter_context(Downstream())
        self.downstream.on("*", lambda request: self.behave(request))
        self.downstream.connection = api.make_connection(self.downstream.url)
        self.agent = api.make_agent()
        stack.callback(self.agent.close)
        skill = {
            "parameters": PARAMETERS,
            "confirmation_policy": "never",
            "executor": self.downstream.executor("/", "POST"),
        }
        self.steady, self.switched = (api.make_skill(**skill, allowlist=[self.agent.name]) for _ in range(2))

    def _wait_for_background_jobs(self):
        """Wait until the sweeper has run again, and none of the agent's calls is still running."""
        since = self.server.sql("SELECT now()")[0]["now"]
        query = """SELECT at FROM agents_app_heartbeat WHERE at > %s
                   AND NOT EXISTS (SELECT FROM agents_app_call WHERE agent = %s AND status = 'running')"""

        def settled():
            with suppress(psycopg.OperationalError):
                return self.server.sql(query, [since, self.agent.name])

        wait_until(settled, timeout=120, interval=0.2)

    def _judge(self, recovery_s):
        query = "SELECT id, status, arguments::json ->> 'mark' AS mark FROM agents_app_call WHERE agent = %s"
        rows = self.server.sql(query, [self.agent.name])
        logged, marks = {row["id"].hex: row["status"] for row in rows}, {row["mark"] for row in rows}
        runs = Counter(request.json["mark"] for request in self.downstream.requests)
        attempts = [attempt for load in self._loads for attempt in load.attempts]
        answered = [(a, logged.get(a.answer["call_id"].replace("-", ""))) for a in attempts if a.answer]
        statuses = sum((load.statuses for load in self._loads), Counter())
        violations = {
            "never answered": len(attempts) - len(answered),
            "answered but not in the log": sum(status is None for _, status in answered),
            "run but not in the log": len(runs.keys() - marks),
            "run twice": sum(count > 1 for count in runs.values()),
            "run after being switched off": sum(
                a.skill == self.switched and a.began > self.switched_off_at and a.mark in runs for a in attempts
            ),
            "ok but not run": sum(a.answer["status"] == "ok" and a.mark not in runs for a, _ in answered),
            "rejected but run": sum(a.answer["status"] == "rejected" and a.mark in runs for a, _ in answered),
            "ok but logged as failed": sum(a.answer["status"] == "ok" and s == "failed" for a, s in answered),
            "misleading HTTP status": sum(n for status, n in statuses.items() if status not in (200, 409, 503)),
        }
        return Verdict(len(answered), len(runs), list(logged.values()).count("unknown"), recovery_s, violations)
