"""The guard's quickest rule: end a candidate that has failed several times and never succeeded.

An outage seldom begins at the very moment of a rollout. So unless something else is failing too, the candidate is to
blame, however few its subjects are.
"""

from collections import Counter
from typing import Any, Self

from skills_app.core.guard.baseline import Baseline
from skills_app.core.guard.vocabulary import Alarm, Harm
from skills_app.core.guard.windows import Seen, Window

LOST_PAIRS = 6
FAILURES = 7
"""How many failures it takes if the same calls cannot be tried on the live version, as with an action."""


class NeverWorked:
    def __init__(self) -> None:
        self.successes = 0
        """The candidate's successful calls, not counting those that later got bad feedback."""
        self._lost_pairs = 0
        self._failures = 0
        self._latest = Window()

    @property
    def suspects(self) -> bool:
        return self.successes <= 0 < self._lost_pairs + self._failures

    def add_lost_pair(self) -> None:
        self._lost_pairs += 1

    def add(self, call: Seen) -> None:
        harm = call.harm
        self.successes += (harm is Harm.NONE) - (harm is Harm.BAD_FEEDBACK)
        if harm is Harm.NONE or (self.successes > 0 and harm is not Harm.BAD_FEEDBACK):
            return
        if harm is Harm.LOOPING:  # The loop guard stopped this call, so count it like the subject's last failure.
            own = (earlier.harm for earlier in reversed(self._latest.calls) if earlier.subject == call.subject)
            if not (harm := next(own, Harm.NONE)):
                return
        if harm is Harm.BAD_FEEDBACK:
            self._latest.add(call._replace(harm=Harm.NONE))  # The success that the feedback is about.
        self._latest.add(call._replace(harm=harm))
        if harm is Harm.NEWLY_REFUSED:
            self._lost_pairs += 1
        else:
            self._failures += 1

    def alarm(self, baseline: Baseline, unfinished: int) -> Alarm | None:
        failures = self._lost_pairs + self._failures
        # Wait while many calls are unfinished: they may be the successes, which often take longer than failures.
        if self.successes > 0 or failures <= 2 * unfinished:
            return None
        if self._lost_pairs < LOST_PAIRS:
            latest = self._latest.calls[-FAILURES:]
            if failures < FAILURES or not latest:
                return None
            commonest = Counter(call.harm for call in latest).most_common(1)[0][0]
            if baseline.is_outage(commonest, since=latest[0].number):
                return None
        return Alarm("never_worked", {"failures": failures, "pairs_lost": self._lost_pairs})

    def data(self) -> list[Any]:
        return [self.successes, self._lost_pairs, self._failures, self._latest.calls]

    @classmethod
    def from_data(cls, data: list[Any]) -> Self:
        rule = cls()
        rule.successes, rule._lost_pairs, rule._failures, latest = data
        rule._latest = Window(latest)
        return rule
