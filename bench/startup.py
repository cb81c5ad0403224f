"""How long `serve` takes to be ready, and how much memory all its processes hold. Linux only."""

import argparse
import statistics
import time

from tests.harness.processes import memory_mb
from tests.harness.server import Server
from tests.harness.trial import Trial


def seconds_to_start(server):
    began = time.perf_counter()
    server.start()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    first, later, idle, used = [], [], [], []
    for _ in range(parser.parse_args().runs):
        server = Server()
        try:
            first.append(seconds_to_start(server))
            server.stop()
            later.append(seconds_to_start(server))
            time.sleep(3)  # until the scheduled jobs have run
            idle.append(memory_mb(server.family()))
            Trial(server).run(lambda trial: trial.wait_for_success(500))
            used.append(memory_mb(server.family()))
        finally:
            server.close()
    print("| Two workers | Median | Range |\n|---|--:|--:|")
    for name, values, digits in [
        ("First start to ready, s", first, 1),
        ("Later start to ready, s", later, 1),
        ("Memory with Postgres when idle, MB (PSS)", idle, 0),
        ("The same after 500 calls", used, 0),
    ]:
        middle, low, high = (f"{figure(values):.{digits}f}" for figure in (statistics.median, min, max))
        print(f"| {name} | {middle} | {low} to {high} |")


if __name__ == "__main__":
    main()
