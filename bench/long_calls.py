"""Many polled jobs at once: how soon they start and end, and what they cost the runner and other calls."""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from bench.timing import median_ms
from tests.harness.downstream import Downstream
from tests.harness.server import Server
from tests.harness.waiting import wait_until

INTERVAL_S = 2
PATIENCE_S = 300


class Jobs:
    """A system that accepts jobs, and says that each is under way until `are_done` is set."""

    def __init__(self, downstream):
        self.starts, self.polls, self.are_done = Counter(), 0, False
        downstream.on("/exports", self._start)
        downstream.on("*", self._poll, method="GET")

    def _start(self, request):
        self.starts[request.json["number"]] += 1
        return web.json_response({}, status=202, headers={"Location": f"/jobs/{request.json['number']}"})

    def _poll(self, request):
        self.polls += 1
        if self.are_done:
            return {"number": int(request.path.rpartition("/")[2])}
        return web.json_response({"percent": self.polls % 97}, status=202)


def seconds_until(condition, since):
    wait_until(condition, timeout=PATIENCE_S, interval=0.1)
    return time.perf_counter() - since


def measure(server, downstream, agent, count, watch_s):
    """Yields each figure with its label."""
    jobs, allowed = Jobs(downstream), {"allowlist": [agent.name]}
    downstream.connection = server.api.make_connection(downstream.url)
    executor = downstream.executor("/exports", "POST", poll={"interval_s": INTERVAL_S, "percent_path": "percent"})
    fields = {"parameters": {"number": {"type": "integer"}}, "timeout_s": 3600, "confirmation_policy": "never"}
    export = server.api.make_skill(executor=executor, **fields, **allowed)
    short = server.api.make_skill(executor={"type": "instructions"}, instructions="12:00", **allowed)

    def short_call():
        assert agent.call(short)["status"] == "ok"

    def has_none_running():
        return not server.sql("SELECT call FROM agents_app_longcall LIMIT 1")

    alone_ms, began = median_ms(short_call, 200), time.perf_counter()
    with ThreadPoolExecutor(16) as threads:
        calls = list(threads.map(lambda number: agent.call(export, {"number": number}), range(count)))
    yield "All are answered `running`", f"{time.perf_counter() - began:.1f} s"
    assert {call["status"] for call in calls} == {"running"}
    yield "All have reached their system", f"{seconds_until(lambda: len(jobs.starts) == count, began):.1f} s"

    [runner] = server.children("long-calls")
    polls = jobs.polls
    runner.cpu_percent()
    time.sleep(watch_s)
    yield f"Polls a second, of {count / INTERVAL_S:g} that are due", f"{(jobs.polls - polls) / watch_s:.0f}"
    yield "The runner", f"{runner.cpu_percent():.0f}% of a core, {runner.memory_info().rss >> 20} MB"
    yield "Another call's median, before and meanwhile", f"{alone_ms:.2f} ms, {median_ms(short_call, 200):.2f} ms"

    jobs.are_done = True
    yield "From the jobs' end to the last call's", f"{seconds_until(has_none_running, time.perf_counter()):.1f} s"
    for number, call in enumerate(calls):
        assert agent.get(f"/calls/{call['call_id']}").json()["result"] == {"number": number}
    assert set(jobs.starts.values()) == {1}
    yield "Started once, and ended with their own result", f"{count:,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10, help="how long the polling is watched")
    options = parser.parse_args()
    with Server() as server, Downstream() as downstream, server.api.make_agent() as agent:
        print(f"| {options.jobs:,} jobs, each polled every {INTERVAL_S} s | |\n|---|---|")
        for label, figure in measure(server, downstream, agent, options.jobs, options.seconds):
            print(f"| {label} | {figure} |")


if __name__ == "__main__":
    main()
