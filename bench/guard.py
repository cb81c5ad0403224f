"""Runs the product's guard over seeded traffic: false alarms, and how soon harm is caught.

python -m bench.guard [--runs 400] [--only WORD]

The figures count calls, not seconds, so they are the same on any machine. The exit status is 1
if a target is missed.
"""

import argparse
import math
import random
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from skills_app.core.guard.ceiling import CANDIDATE, LIVE
from skills_app.core.guard.harm import ALPHA, Guard

BASE_RATE = 0.02
STRETCH = 500


@dataclass(frozen=True)
class Scenario:
    name: str
    calls: int = 30_000
    users: int = 2000
    percents: tuple[int, ...] = (10,)  # each for an equal part of the run
    popularity: int = 1  # how many times as often the candidate is called
    stuck_user: bool = False  # on the candidate; makes one call in 30, and all fail
    busy_user: bool = False  # on the live version; makes half of the calls, and none fails
    uneven: bool = False  # users differ in how often they call and fail
    outage: range = range(0)  # 60% of all calls fail
    harm: float | None = None  # the candidate's failure rate from `harm_from` on
    harm_from: int = 0
    target: int | None = None


OUTAGE = range(10_000, 13_000)
HARMLESS = [
    Scenario("No change, a look after every call"),
    Scenario("Percentage goes 5, 25, 50, 10, 90", percents=(5, 25, 50, 10, 90)),
    Scenario("One user fails a thousand times", stuck_user=True),
    Scenario("The candidate is called three times as often", popularity=3),
    Scenario("An outage hits both versions", outage=OUTAGE),
    Scenario(
        "The last four at once",
        percents=(5, 25, 50, 10, 90),
        stuck_user=True,
        popularity=3,
        outage=OUTAGE,
    ),
    Scenario("One busy, healthy user on the live version", busy_user=True),
    Scenario("Users differ in how often they call and fail", uneven=True),
    Scenario("An outage at 90%", percents=(90,), outage=OUTAGE),
    Scenario("A rollout to 75% begins during an outage", percents=(75,), outage=range(3000)),
    Scenario("Ten users at 50%, and an outage", users=10, percents=(50,), outage=OUTAGE),
    Scenario("100%, and one user fails a thousand times", percents=(100,), stuck_user=True),
]
HARMFUL = [
    Scenario("2% → 6%", harm=0.06),
    Scenario("2% → 20%", harm=0.2, target=25),
    Scenario("2% → 50%", harm=0.5),
    Scenario("2% → 20% after 100,000 healthy calls", 130_000, harm=0.2, harm_from=100_000, target=60),
    Scenario("2% → 20% after a shared outage", outage=OUTAGE, harm=0.2, harm_from=15_000),
    Scenario("2% → 100% late, 45 users at 50%", users=45, percents=(50,), harm=1, harm_from=25_000),
    Scenario("2% → 50% at 100% (ceiling)", percents=(100,), harm=0.5),
    Scenario("2% → 50% with one subject (ceiling)", users=1, percents=(50,), harm=0.5),
]


class Population:
    def __init__(self, scenario: Scenario, chance: random.Random) -> None:
        users = range(scenario.users)
        self.scenario = scenario
        self.buckets = [chance.randint(1, 100) for _ in users]
        self.activity = [chance.lognormvariate(0, 1) if scenario.uneven else 1.0 for _ in users]
        self.rates = [chance.betavariate(0.5, 24.5) if scenario.uneven else BASE_RATE for _ in users]
        # User 0 is always on the candidate, so that every run has one.
        self.buckets[0] = 1
        if scenario.stuck_user:
            self.activity[0], self.rates[0] = scenario.users / 29, 1.0
        if scenario.busy_user:
            self.buckets[1], self.activity[1], self.rates[1] = 100, scenario.users, 0.0

    def weights(self, percent: int) -> list[float]:
        return list(
            accumulate(
                activity * (self.scenario.popularity if bucket <= percent else 1)
                for activity, bucket in zip(self.activity, self.buckets, strict=True)
            )
        )


def traffic(scenario: Scenario, seed: int) -> Iterator[tuple[int, int, bool, bool]]:
    """Yields each call's percentage, user, whether it met the candidate, and whether it failed."""
    chance = random.Random(f"{scenario.name} {seed}")
    people = Population(scenario, chance)
    weights = {percent: people.weights(percent) for percent in scenario.percents}
    for start in range(0, scenario.calls, STRETCH):
        percent = scenario.percents[start * len(scenario.percents) // scenario.calls]
        harm = scenario.harm if start >= scenario.harm_from else None
        floor = 0.6 if start in scenario.outage else 0.0
        for user in chance.choices(range(scenario.users), cum_weights=weights[percent], k=STRETCH):
            candidate = people.buckets[user] <= percent
            rate = harm if harm and candidate else max(people.rates[user], floor)
            yield percent, user, candidate, chance.random() < rate


def run(scenario: Scenario, seed: int) -> float | None:
    """Candidate calls from the start of harm to the alarm; None for an alarm with no harm."""
    guard = Guard(scenario.percents[0])
    exposed = 0
    for number, (percent, user, candidate, failed) in enumerate(traffic(scenario, seed)):
        guard.set_percent(percent)
        harmful = scenario.harm is not None and number >= scenario.harm_from
        exposed += harmful and candidate
        if guard.observe(user, CANDIDATE if candidate else LIVE, failed, failed):
            return exposed if harmful else None
    return math.inf


def harmless_row(scenario: Scenario, outcomes: list[float | None]) -> bool:
    share = outcomes.count(None) / len(outcomes)
    print(f"| {scenario.name} | {share:.1%} | {ALPHA:.0%} |", flush=True)
    return share <= ALPHA


def harmful_row(scenario: Scenario, outcomes: list[float | None]) -> bool:
    delays = sorted(outcome for outcome in outcomes if outcome is not None)
    median, slow = statistics.median(delays), delays[len(delays) * 9 // 10]
    caught = sum(map(math.isfinite, delays)) / len(delays)
    target = scenario.target or ""
    print(f"| {scenario.name} | {median:g} | {slow:g} | {caught:.0%} | {target} |", flush=True)
    return median <= (scenario.target or math.inf)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="", help="scenarios whose name holds this")
    options = parser.parse_args()
    tables = [
        ("| Harmless | False alarms | At most |\n|---|---|---|", HARMLESS, harmless_row),
        (
            "| Harmful | Candidate calls to the alarm, median | 90th percentile | Caught "
            "| Median at most |\n|---|---|---|---|---|",
            HARMFUL,
            harmful_row,
        ),
    ]
    print(f"{options.runs} runs each. Unless stated: 30,000 calls, 2,000 users, 10%, 2% failures.")
    met = True
    with ProcessPoolExecutor() as pool:
        for heading, scenarios, row in tables:
            print(f"\n{heading}")
            for scenario in (each for each in scenarios if options.only in each.name):
                outcomes = pool.map(partial(run, scenario), range(options.runs), chunksize=10)
                met &= row(scenario, list(outcomes))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
