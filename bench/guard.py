"""Runs the product's guard over seeded traffic: false alarms, and how soon harm is caught.

python -m bench.guard [--runs 300] [--only WORD] [--tuning]

The figures count calls, not seconds, so they are the same on any machine. The exit status is 1 if a target is missed.
Use --tuning while changing the guard. It has seeds of its own and leaves out the held-out scenarios, so that the
reported figures come from traffic that the guard was not fitted to.
"""

import argparse
import math
import statistics
import sys
from dataclasses import dataclass, replace
from itertools import product

from bench.guard_traffic import Run, Scenario
from skills_app.core.guard.vocabulary import Harm

FALSE_ALARMS = 0.05
QUERY, ACTION = Scenario(), Scenario(action=True)
OUTAGE = range(1000, 2000)


@dataclass(frozen=True)
class Row:
    """A line of the table. Its runs are shared evenly among its scenarios."""

    name: str
    scenarios: list[Scenario]
    median: int | None = None
    within: int | None = None
    """At least 95% of the runs must end within this many calls."""
    thinned: int = 1
    """The number of runs is divided by this, for a row whose runs are very long."""
    judged: bool = True
    """False if the row has no target, because the guard cannot tell its traffic from that of a harmful candidate."""


def each(*bases: Scenario, **choices: object) -> list[Scenario]:
    """A scenario for every combination. A list gives a field's choices, and `percent` stands for `percents`."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in choices.items()}
    if "percent" in lists:
        lists["percents"] = [(percent,) for percent in lists.pop("percent")]
    combinations = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    return [replace(base, **fields) for base in bases or (QUERY, ACTION) for fields in combinations]


SIZES = {"users": [1, 12, 2000], "percent": [10, 50, 90, 100]}
TUNED_ON = [
    Row("No change", each(calls=30_000)),
    Row("The percentage goes 5, 25, 50, 10, 90", each(percents=(5, 25, 50, 10, 90), calls=10_000)),
    Row("The candidate is called three times as often", each(popularity=3)),
    Row("One busy, healthy user on the live version", each(busy_user=True)),
    Row("Query: the downstream fails 30% at random", each(QUERY, faults=0.3, **SIZES)),
    Row("Action: the downstream fails 30% at random", each(ACTION, faults=0.3, **SIZES)),
    Row("The downstream fails every second request", each(every_other=True, faults=0, **SIZES)),
    Row("20% of the records do not exist", each(not_found=0.2, **SIZES)),
    Row("Query: an outage", each(QUERY, outage=OUTAGE, outage_rate=[0.6, 1], **SIZES)),
    Row("Action: an outage", each(ACTION, outage=OUTAGE, outage_rate=[0.6, 1], **SIZES)),
    Row("The rollout begins during an outage", each(outage=range(-20, 1000), **SIZES)),
    Row("One user's bad input", each(bad_input=[Harm.DENIED, Harm.REFUSED], bad_input_from=[-300, 500], **SIZES)),
    Row("Query: every call fails", each(QUERY, harm=[Harm.FAULT, Harm.DENIED], **SIZES), within=10),
    Row("Action: every call fails", each(ACTION, harm=[Harm.FAULT, Harm.DENIED], **SIZES), within=10),
    Row("Every call is refused", each(harm=Harm.NEWLY_REFUSED, **SIZES), within=10),
    Row("Every call gets bad feedback", each(harm=Harm.BAD_FEEDBACK, **SIZES)),
    Row("Query: 2% → 20%", each(QUERY, harm=Harm.FAULT, harm_rate=0.2), median=20),
    Row("Action: 2% → 20%", each(ACTION, harm=Harm.FAULT, harm_rate=0.2), median=20),
    Row(
        "Action: 2% → 20% after 100,000 healthy calls",
        each(ACTION, harm=Harm.FAULT, harm_rate=0.2, harm_from=100_000, calls=110_000),
        median=60,
        thinned=3,
    ),
    Row("2% → 6%", each(harm=Harm.FAULT, harm_rate=0.06, calls=30_000)),
    Row("2% → 50%", each(harm=Harm.FAULT, harm_rate=0.5, **SIZES)),
    Row("Query: it stops working later", each(QUERY, harm=Harm.FAULT, harm_from=1000, **SIZES)),
    Row(
        "Action: it stops working later, and its connection does not",
        each(ACTION, harm=Harm.FAULT, harm_from=1000, neighbours=True, **SIZES),
    ),
]

OTHER_SIZES = {"users": [3, 40, 500], "percent": [20, 75, 100]}
HELD_OUT = [
    Row("Users differ in how often they call and fail", each(uneven=True, faults=0.05, **OTHER_SIZES)),
    Row("Short outages, again and again", each(bursts=True, neighbours=[False, True], **OTHER_SIZES)),
    Row("The downstream fails 15% or 45%", each(faults=[0.15, 0.45], **OTHER_SIZES)),
    Row("It turns flaky during the rollout", each(outage=range(300, 5000), outage_rate=0.35, **OTHER_SIZES)),
    Row("An outage, with the loop guard", each(outage=range(200, 900), conversations=True, **OTHER_SIZES)),
    Row("30% ask the user, and 10% get bad feedback", each(asks=0.3, complaints=0.1, **OTHER_SIZES)),
    Row("One user's input crashes the downstream", each(bad_input=Harm.FAULT, **OTHER_SIZES)),
    Row(
        "Bad input, missing records and an outage at once",
        each(bad_input=Harm.DENIED, not_found=0.1, outage=OUTAGE, uneven=True, neighbours=True, **OTHER_SIZES),
    ),
    Row("Query: an outage begins with the rollout", each(QUERY, outage=range(1000), **OTHER_SIZES)),
    Row(
        "Action: an outage begins with the rollout, and hits another skill",
        each(ACTION, outage=range(1000), neighbours=True, **OTHER_SIZES),
    ),
    Row(
        "Action: an outage begins with the rollout, and no other skill is called",
        each(ACTION, outage=range(1000), **OTHER_SIZES),
        judged=False,
    ),
    Row(
        "Every call fails or is refused, with no calls before the rollout",
        each(harm=[Harm.DENIED, Harm.NEWLY_REFUSED], history=0, **OTHER_SIZES),
        within=10,
    ),
    Row(
        "Every call fails or is refused, with the loop guard",
        each(harm=[Harm.FAULT, Harm.NEWLY_REFUSED], conversations=True, **OTHER_SIZES),
        within=10,
    ),
    Row(
        "Every call gets a 404, and 10% of the records do not exist",
        each(harm=Harm.DENIED, not_found=0.1, uneven=True, **OTHER_SIZES),
        within=10,
    ),
    Row("2% → 20%, and users differ", each(harm=Harm.FAULT, harm_rate=0.2, uneven=True)),
    Row("2% → 20%, and 30% ask the user", each(harm=Harm.FAULT, harm_rate=0.2, asks=0.3)),
    Row("Half of the calls are refused", each(harm=Harm.NEWLY_REFUSED, harm_rate=0.5, **OTHER_SIZES)),
]


def outcomes(row: Row, runs: int, seeds: str) -> list[float | None]:
    count, runs = len(row.scenarios), runs // row.thinned
    seeded = (Run(row.scenarios[run % count], f"{seeds} {row.name} {run}") for run in range(max(runs, count)))
    return [run.calls_to_alarm() for run in seeded]


def harmless_line(row: Row, results: list[float | None]) -> tuple[str, bool]:
    share = results.count(None) / len(results)
    target = f"{FALSE_ALARMS:.0%}" if row.judged else ""
    return f"{share:.1%} | {target}", share <= FALSE_ALARMS or not row.judged


def harmful_line(row: Row, results: list[float | None]) -> tuple[str, bool]:
    delays = sorted(result for result in results if result is not None)
    median, slow = statistics.median(delays), delays[math.ceil(len(delays) * 0.95) - 1]
    caught = 100 * sum(map(math.isfinite, delays)) // len(delays)
    target = f"median {row.median}" if row.median else f"within {row.within}" if row.within else ""
    met = median <= (row.median or math.inf) and slow <= (row.within or math.inf)
    return f"{median:g} | {slow:g} | {delays[-1]:g} | {caught}% | {target}".replace("inf", "never"), met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", default="", help="the rows whose name holds this")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    sets = {"": TUNED_ON} if options.tuning else {"": TUNED_ON, ", held out": HELD_OUT}
    tables = [
        ("Harmless", "False alarms | At most", harmless_line),
        ("Harmful", "Calls to the alarm, median | 95th percentile | Most | Caught | Target", harmful_line),
    ]
    all_met = True
    for (suffix, rows), (kind, columns, line) in product(sets.items(), tables):
        print(f"\n| {kind}{suffix} | {columns} |\n|---|{'--:|' * (columns.count('|') + 1)}")
        for row in rows:
            if options.only in row.name and bool(row.scenarios[0].harm) == (kind == "Harmful"):
                cells, met = line(row, outcomes(row, options.runs, "tuning" if options.tuning else "report"))
                print(f"| {row.name} | {cells}{'' if met else ', MISSED'} |", flush=True)
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
