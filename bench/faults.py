"""Breaks a real server under load, one fault at a time, and checks that nothing was lost or done twice.

It then times the calls of one agent while another sends the costliest requests that it may.
"""

import argparse
import resource
import sys
from functools import partial

import httpx2

from bench import neighbours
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
    known = [*FAULTS, *neighbours.CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--neighbours", action="store_true", help="only the costly requests, in about two minutes")
    parser.add_argument("--soak", type=int, default=600, metavar="SECONDS", help="the soak's length (default: 600)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no such fault: {', '.join(sorted(unknown))}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    faults = {**FAULTS, "soak": partial(FAULTS["soak"], seconds=options.soak)}
    names = options.names or (neighbours.CASES if options.neighbours else known)
    held = []
    if chosen := [name for name in names if name in faults]:
        print("| Fault | Answered | Run downstream | Logged `unknown` | Seconds to recover | Promises |")
        held += print_rows("|---|--:|--:|--:|--:|---|", (row(name, faults[name]) for name in chosen))
    if chosen := [name for name in names if name in neighbours.CASES]:
        with Server("--workers", 1) as server:
            held += print_rows(f"\n{neighbours.HEADING}", (neighbours.row(server, name) for name in chosen))
    return 0 if all(held) else 1


def print_rows(heading, rows):
    print(heading, flush=True)
    verdicts = []
    for line, held in rows:
        print(line, flush=True)
        verdicts.append(held)
    return verdicts


if __name__ == "__main__":
    sys.exit(main())
