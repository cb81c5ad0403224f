"""Compare git revisions with the first one, in short runs that take turns, so that noise hits them all alike.

    python -m bench.paired HEAD~1 HEAD              # every kind of request
    python -m bench.paired main my-branch:call,list # only these two kinds

Each revision gets a server of its own. Its background jobs are paused, since they would run during another's turn.
All run on the installed libraries, so first install any that only an older revision needs.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import psutil

from bench import catalogue
from bench.load import Target, load, need, nginx
from bench.peers import LAST, SKILL, mcp
from tests.harness.server import ROOT, Server

CONNECTIONS = 32
KINDS = ["call", "list", "mcp-call", "mcp-list", "mcp-2025-call", "mcp-2025-list"]


def targets(url, key):
    auth, call = {"Authorization": f"Bearer {key}"}, {"name": SKILL, "arguments": catalogue.ARGUMENTS}
    body = {"skill": SKILL, "arguments": catalogue.ARGUMENTS, "user": "user-$n", "id": "call_$n"}
    older = auth | {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    older, message = older | {"X-User-Id": "user-$n"}, {"jsonrpc": "2.0", "id": 1}
    return {
        "call": Target(url, "/runtime/v1/calls", "shipped", auth, body),
        "list": Target(url, "/runtime/v1/tools?user=user-$n", LAST, auth),
        "mcp-call": mcp(url, key, "tools/call", "shipped", **call),
        "mcp-list": mcp(url, key, "tools/list", LAST),
        "mcp-2025-call": Target(url, "/mcp", "shipped", older, message | {"method": "tools/call", "params": call}),
        "mcp-2025-list": Target(url, "/mcp", LAST, older, message | {"method": "tools/list"}),
    }


class Contestant:
    def __init__(self, argument):
        self.revision, _, kinds = argument.partition(":")
        self.kinds = kinds.split(",") if kinds else KINDS
        self.rates, self.cpu_us = defaultdict(list), defaultdict(list)

    def start(self, stack, downstream):
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        files = subprocess.run(["git", "archive", self.revision], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        command = (sys.executable, str(Path(folder, "manage.py")))
        self.server = stack.enter_context(Server(command=command, environ={"PYTHONPATH": folder}))
        self.targets = targets(self.server.url, catalogue.stock(self.server, downstream, count=30).key)
        launcher = self.server.family()[0]  # Pause it too, or it would take the others for stuck and replace them.
        for process in [launcher, *self.server.children("scheduler"), *self.server.children("worker")]:
            process.suspend()
            stack.callback(process.resume)
        listing = self.targets["mcp-list"]
        for _ in range(16):  # Each worker loads the MCP package at its first request, and new connections reach both.
            httpx2.post(
                listing.url + listing.path, headers=listing.headers, json=listing.body, timeout=60, trust_env=False
            )
        load(self.targets["call"], 2, CONNECTIONS)

    def run(self, kind, seconds):
        processes = self.server.family()
        before = cpu_seconds(processes)
        measured = load(self.targets[kind], seconds, CONNECTIONS)
        used = sum(total - before[pid] for pid, total in cpu_seconds(processes).items())
        self.rates[kind].append(measured.per_second)
        self.cpu_us[kind].append(used / measured.answers * 1e6)


def cpu_seconds(processes):
    found = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            found[process.pid] = times.user + times.system
    return found


def report(contestants):
    print("| Request | Revision | Requests/s | Against the first | Middle half of the rounds | CPU µs a request |")
    print("|---|---|--:|--:|--:|--:|")
    first = contestants[0]
    for kind in first.kinds:
        for each in (each for each in contestants if kind in each.kinds):
            changes = [rate / base - 1 for rate, base in zip(each.rates[kind], first.rates[kind], strict=True)]
            low, median, high = statistics.quantiles(changes, method="inclusive")
            change = " | " if each is first else f"{median:+.1%} | {low:+.1%} to {high:+.1%}"
            rate, cpu = statistics.median(each.rates[kind]), statistics.median(each.cpu_us[kind])
            print(f"| {kind} | {each.revision} | {rate:,.0f} | {change} | {cpu:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contestants", nargs="+", type=Contestant, metavar="REVISION[:KINDS]", help=", ".join(KINDS))
    parser.add_argument("--seconds", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    need("wrk", "nginx")
    contestants = options.contestants
    with ExitStack() as stack:
        downstream = stack.enter_context(nginx())
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda each: each.start(stack, downstream), contestants))
        for number in range(options.rounds):
            print(f"Round {number + 1} of {options.rounds}", file=sys.stderr)
            for kind in contestants[0].kinds:
                taking_part = [each for each in contestants if kind in each.kinds]
                shift = number % len(taking_part)  # Each takes every place in the order equally often.
                for each in taking_part[shift:] + taking_part[:shift]:
                    each.run(kind, options.seconds)
        report(contestants)


if __name__ == "__main__":
    main()
