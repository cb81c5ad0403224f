"""A limit on the share of the candidate's calls that fail in one way, for failures that cannot be run again.

It catches what the other tests cannot: an action or a precheck that works only some of the time, or that stops
working, when there are too few subjects to compare.
"""

from collections import Counter
from math import comb
from typing import Any, Self

from skills_app.core.guard.baseline import Baseline
from skills_app.core.guard.vocabulary import Alarm, Harm
from skills_app.core.guard.windows import WINDOW, Seen, Window, count, share

CEILING = 0.25
TIMES_USUAL = 3
"""The ceiling is this many times the live version's usual rate, if that is higher."""
FEWEST_FAILURES = 10
SHARED_OUTAGE = 0.25
"""The candidate is not blamed if other callers fail at least this fraction as often as its own."""
BY_CHANCE = 1e-4
"""A gap between the candidate and the others counts only if it has less than this chance of being luck.

It is small because the guard tests for it so often.
"""
FEWEST_WITNESSES = 3
# A candidate has proved itself once its score reaches PROVEN. A success adds one, and a failure takes off PENALTY.
PROVEN, PENALTY = 5, 4

_OFTEN_THE_CALLERS_DOING = (Harm.DENIED, Harm.REFUSED, Harm.ASKED, Harm.DECLINED)


class Ceiling:
    def __init__(self) -> None:
        self._window = Window()
        self._score = 0
        self._calls = 0
        self._proven = False

    def add(self, call: Seen) -> None:
        self._window.add(call)
        self._calls += 1
        self._score += 1 if call.harm is Harm.NONE else -PENALTY
        self._proven |= self._score >= PROVEN or self._calls > WINDOW

    def alarm(self, harm: Harm, baseline: Baseline, unfinished: int) -> Alarm | None:
        calls = self._window.calls
        failures = [call for call in calls if call.harm is harm]
        if len(failures) < FEWEST_FAILURES:
            return None
        ceiling = _ceiling(harm, baseline)
        made, failed = (Counter(call.subject for call in some) for some in (calls, failures))
        affected = sum(times > CEILING * made[subject] for subject, times in failed.items())
        # Failures often end sooner than successes, so the first calls to finish look worse than they are. Until the
        # candidate has proved itself, unfinished calls are therefore counted as successes.
        if len(failures) <= ceiling * (len(calls) + (0 if self._proven else unfinished)):
            return None
        if affected <= CEILING * len(made) or (affected == 1 and (len(made) > 1 or harm in _OFTEN_THE_CALLERS_DOING)):
            return None
        if harm is not Harm.NEWLY_REFUSED and not self._is_to_blame(harm, failures, baseline):
            return None
        counts = {"calls": len(calls), "faults": len(failures), "subjects": len(made), "affected": affected}
        return Alarm("ceiling", {"ceiling": round(ceiling, 2), **counts})

    def _is_to_blame(self, harm: Harm, failures: list[Seen], baseline: Baseline) -> bool:
        """Whether the failures are the candidate's own fault, and not an outage.

        The witnesses are the calls of the live version, or else of other skills on the same connections. A candidate
        that has proved itself is blamed only if they go on working while it fails.
        """
        first, lately = failures[0].number, failures[-FEWEST_FAILURES].number
        own = self._window.since(first)
        witnesses = baseline.live if baseline.live.since(self._window.calls[0].number) else baseline.neighbours
        periods = [witnesses.since(first), witnesses.since(lately)]
        if not self._proven:
            periods.append(baseline.live.calls[-FEWEST_FAILURES:])
        if any(share(calls, harm) >= SHARED_OUTAGE * share(own, harm) for calls in periods):
            # Forget these failures, or they would count against the candidate once the others recover.
            self._window.clear(harm)
            self._proven = True
            return False
        if not self._proven or (harm is Harm.BAD_FEEDBACK and not periods[0]):  # An outage brings no bad feedback.
            return True
        return len(periods[1]) >= FEWEST_WITNESSES and _chance_of_gap(own, periods[0], harm) < BY_CHANCE

    def data(self) -> list[Any]:
        return [self._window.calls, self._score, self._calls, self._proven]

    @classmethod
    def from_data(cls, data: list[Any]) -> Self:
        ceiling = cls()
        calls, ceiling._score, ceiling._calls, ceiling._proven = data
        ceiling._window = Window(calls)
        return ceiling


def _ceiling(harm: Harm, baseline: Baseline) -> float:
    """The share of calls that may fail in this way, based on how often the live version's do.

    If the live version has had no calls, that is 25% for faults and new refusals, and 75% for other kinds of harm.
    """
    imagined_calls = 12 if harm in (Harm.FAULT, Harm.NEWLY_REFUSED) else 4
    usual = (baseline.totals[harm] + 1) / (baseline.totals.total() + imagined_calls)
    return max(CEILING, min(TIMES_USUAL * usual, (2 + usual) / 3))


def _chance_of_gap(own: list[Seen], others: list[Seen], harm: Harm) -> float:
    """Fisher's exact test: if all these calls were alike, the chance that so few of the failures are the others'."""
    theirs = count(others, harm)
    failures = count(own, harm) + theirs
    ways = sum(comb(len(others), few) * comb(len(own), failures - few) for few in range(theirs + 1))
    return ways / comb(len(own) + len(others), failures)
