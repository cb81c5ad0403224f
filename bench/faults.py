"""Breaks a real server under load, one fault at a time, and checks that nothing was lost or done twice."""

import argparse
import resource
import sys
from functools import partial

import httpx2

from tests.harness.faults import FAULTS
from tests.harness.server import Server
from tests.harness.trial import Trial


def row(name, fault):
    """A line of the table, and whether every promise held."""
    with Server() as server:
        trial = Trial(server)
        try:
            verdict = trial.run(fault)
        except (AssertionError, httpx2.TransportError) as error:
            print(server.output[-3000:], file=sys.stderr)
            return f"| {name} | | | | | FAILED: {error!r:.200} |", False
    result = f"FAILED: {verdict.broken}" if verdict.broken else f"held. {trial.note}".strip(". ")
    counts = f"{verdict.answered} | {verdict.ran} | {verdict.unknown} | {verdict.recovery_s:.1f}"
    return f"| {name} | {counts} | {result} |", not verdict.broken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT", help=f"all by default: {', '.join(FAULTS)}")
    parser.add_argument("--soak", type=int, default=600, metavar="SECONDS", help="the soak's length (default: 600)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FAULTS):
        parser.error(f"no such fault: {', '.join(sorted(unknown))}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    faults = {**FAULTS, "soak": partial(FAULTS["soak"], seconds=options.soak)}
    print("| Fault | Answered | Run downstream | Logged `unknown` | Seconds to recover | Promises |")
    print("|---|--:|--:|--:|--:|---|", flush=True)
    all_held = True
    for name in options.names or faults:
        line, held = row(name, faults[name])
        print(line, flush=True)
        all_held &= held
    return 0 if all_held else 1


if __name__ == "__main__":
    sys.exit(main())
