"""The guard's targets, end to end: real calls to a real server, with a scripted downstream.

python -m bench.guard_server [--pause 0] [--only WORD]

One caller sends each call as soon as the last is answered. The exit status is 1 if a target is missed.
"""

import argparse
import itertools
import random
import sys
import time
from dataclasses import dataclass

from skills_app.core.calls.bucketing import bucket
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server

WITHIN = 10
# These three count only the calls of the candidate's users.
GIVE_UP_AFTER = 40
HEALTHY_CALLS, OUTAGE_CALLS = 10, 25
JOB_LAG_S = 3
SIZES = [(1, 100), (12, 10), (12, 100), (2000, 10), (2000, 100)]


@dataclass
class Trial:
    """One rollout. Version 1 calls /old, and version 2 calls /new."""

    server: Server
    downstream: Downstream
    method: str
    subjects: int
    percent: int
    pause_s: float

    def start(self, **candidate):
        api, executor = self.server.api, self.downstream.executor
        self.answer_with(200, "/old", "/new")
        self.agent = api.make_agent()
        self.name = api.make_skill(
            executor=executor("/old", self.method), confirmation_policy="never", allowlist=[self.agent.name]
        )
        expect(
            api.post(f"/skills/{self.name}/versions", json={"executor": executor("/new", self.method)} | candidate), 201
        )
        # Exactly the percentage of the users gets the candidate, and at least one.
        wanted = max(1, self.subjects * self.percent // 100)
        self.on_candidate = self._users(wanted, candidate=True)
        self.users = sorted(self.on_candidate | self._users(self.subjects - wanted, candidate=False))
        self.chance = random.Random(f"{self.subjects} {self.percent}")
        for _ in range(20):
            self._call()
        expect(api.put(f"/skills/{self.name}/rollout", json={"version": 2, "percent": self.percent}))

    def _users(self, count, candidate):
        users = (f"u{number}" for number in itertools.count())
        return set(itertools.islice((u for u in users if (bucket(self.name, u) <= self.percent) == candidate), count))

    def answer_with(self, status, *paths):
        for path in paths:
            self.downstream.on(path, {}, status=status)

    def _call(self):
        time.sleep(self.pause_s)
        user = self.chance.choice(self.users)
        return user, self.agent.call(self.name, {}, user=user)

    def send(self, count):
        """The answers that the candidate's users get, until they have made this many calls."""
        calls = (self._call() for _ in itertools.count())
        return list(itertools.islice((answer for user, answer in calls if user in self.on_candidate), count))

    def is_running(self):
        return expect(self.server.api.get(f"/skills/{self.name}"))["rollout"] is not None

    def candidate_calls(self):
        query = "SELECT count(*) FROM agents_app_call WHERE skill = %s AND arm = 'candidate'"
        return self.server.sql(query, [self.name])[0]["count"]


def harmful(trial, refuses):
    trial.start(**{"bind": {"tenant": "context.tenant"}} if refuses else {})
    trial.answer_with(404, "/new")
    answers = trial.send(WITHIN + 2)
    if trial.is_running():
        answers += trial.send(GIVE_UP_AFTER)
    calls, seen = trial.candidate_calls(), sum(answer["status"] == "failed" for answer in answers)
    met = not trial.is_running() and calls <= WITHIN and (trial.method == "POST" or not seen)
    return f"{calls}{f', and {seen} failed for a user' if seen and trial.method == 'GET' else ''}", met


def outage(trial):
    trial.start()
    for status, count in ((200, HEALTHY_CALLS), (500, OUTAGE_CALLS), (200, HEALTHY_CALLS)):
        trial.answer_with(status, "/old", "/new")
        trial.send(count)
    time.sleep(JOB_LAG_S)
    return ("goes on", True) if trial.is_running() else ("ended", False)


CASES = {
    "Every call gets a 404": lambda trial: harmful(trial, refuses=False),
    "Every call is refused": lambda trial: harmful(trial, refuses=True),
    "An outage": outage,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pause", type=float, default=0, help="seconds between calls")
    parser.add_argument("--only", default="", help="the rows whose name holds this")
    options = parser.parse_args()
    print("| Subjects, percentage |", " | ".join(f"{subjects:,}, {percent}%" for subjects, percent in SIZES), "|")
    print(f"|---|{'--:|' * len(SIZES)}")
    all_met = True
    with Server() as server, Downstream() as downstream:
        downstream.connection = server.api.make_connection(downstream.url)
        for (name, case), (kind, method) in itertools.product(CASES.items(), (("query", "GET"), ("action", "POST"))):
            if options.only in f"{name}: {kind}":
                results = [case(Trial(server, downstream, method, *size, options.pause)) for size in SIZES]
                cells = (text if met else f"{text}, MISSED" for text, met in results)
                print(f"| {name}: {kind} | {' | '.join(cells)} |", flush=True)
                all_met &= all(met for _, met in results)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
