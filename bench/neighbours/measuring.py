"""Runs one case beside the bystander, and writes its line of the table."""

import json
import time
from contextlib import ExitStack

from bench.neighbours.bystander import bystander
from tests.harness import heavy_inputs as heavy
from tests.harness.downstream import Downstream

TARGET_S = 0.05
HEADING = (
    "| Neighbour | It got | Seconds | Another agent's longest wait, ms | Most loop time in a wait, ms | Growth, MB |\n"
    "|---|---|--:|--:|--:|--:|"
)
CASES = {}


def case(function):
    """Register a case. It sets itself up and returns the function to measure, which says briefly how it ended."""
    CASES[function.__name__] = function
    return function


class Neighbour:
    """An agent of a server with one web worker, which it therefore shares with the bystander."""

    def __init__(self, server, stack):
        self.server, self.api, self.stack = server, server.api, stack
        self.agent = stack.enter_context(self.api.make_agent())
        self.downstream = stack.enter_context(Downstream())
        self.downstream.connection = self.api.make_connection(self.downstream.url)

    def skill(self, **definition):
        return self.api.make_skill(
            **{"executor": self.downstream.executor(), **definition}, allowlist=[self.agent.name]
        )

    def call(self, skill, arguments=None, **fields):
        return told(self.agent.post("/calls", json={"skill": skill, "arguments": arguments, **fields}))

    def batch(self, skill, arguments, **fields):
        return told(self.agent.post("/calls/batch", json=heavy.batch(skill, arguments, **fields)))

    def mcp(self, skill, arguments, headers=None):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": skill, "arguments": arguments}}
        headers = {"Accept": "application/json, text/event-stream", **(headers or {})}
        response = self.agent.post(f"{self.server.url}/mcp", json=message, headers=headers)
        if response.status_code != 200:
            return told(response)
        return "error" if response.json()["result"]["isError"] else "ok"

    def answer_with(self, value):
        self.downstream.on("/", json.dumps(value).encode(), headers={"Content-Type": "application/json"})


def told(response):
    """The HTTP status of a refusal, or the statuses of the calls."""
    if response.status_code != 200:
        assert response.status_code < 500, response.text
        return f"HTTP {response.status_code}"
    return ", ".join(sorted({call.get("status", "ok") for call in response.json().get("calls") or [response.json()]}))


def row(server, name):
    """A line of the table, and whether the bystander was always answered in time."""
    with ExitStack() as stack:
        neighbour, other = Neighbour(server, stack), stack.enter_context(server.api.make_agent())
        small = server.api.make_skill(executor={"type": "instructions"}, instructions="Hi.", allowlist=[other.name])
        act, (worker,) = CASES[name](neighbour), server.children("web")
        if name == "stopped_in_a_write":  # The bystander has no other worker, so this case times the switch-off.
            began = time.monotonic()
            return f"| {name} | {act()} | {time.monotonic() - began:.1f} | | | |", True
        before = worker.memory_info().rss
        with bystander(server.port, other.key, small, worker) as waits:
            began = time.monotonic()
            got, seconds = act(), time.monotonic() - began
    held = waits.longest_s <= TARGET_S and not waits.failed
    wait = f"{waits.longest_s * 1000:.0f}{'' if held else ', MISSED'}"
    growth = max(0, waits.most_bytes - before) / 1e6
    return f"| {name} | {got} | {seconds:.1f} | {wait} | {waits.loop_s * 1000:.0f} | {growth:.0f} |", held
