"""How calls fare without the candidate: on the live version, before the rollout and now, and on the connection.

An action cannot be run on both versions to compare them. The baseline is how the guard tells the candidate's own
failures from an outage, or from one user's bad input.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Self

from skills_app.core.guard.vocabulary import Harm
from skills_app.core.guard.windows import Seen, Window, share

IN_A_ROW = 3
"""A user, or the live version, was already failing if its last calls, up to this many, all failed in the same way."""


class Baseline:
    def __init__(self) -> None:
        self.live = Window()
        self.neighbours = Window()
        """The calls of the other skills on the candidate's connections."""
        self.totals: Counter[Harm] = Counter()
        """All the live version's calls that the guard has seen."""
        self.stuck: dict[int, Harm] = {}
        """The subjects that were already failing on a live version that worked for others."""

    def add_history(self, calls: Sequence[Seen]) -> None:
        """Takes the live version's last calls before the rollout, oldest first."""
        by_subject = defaultdict(list)
        for call in calls:
            self.add_live(call)
            by_subject[call.subject].append(call)
        for subject, own in by_subject.items():
            if harm := _failing_with(own):
                others = [call for call in self.live.calls if call.subject != subject]
                if not others or _failing_with(others) is not harm:
                    self.stuck[subject] = harm

    def add_live(self, call: Seen) -> None:
        self.live.add(call)
        self.totals[call.harm] += 1
        if call.harm is Harm.BAD_FEEDBACK:
            self.totals[Harm.NONE] -= 1

    def is_outage(self, harm: Harm, since: int) -> bool:
        """Whether calls that did not use the candidate are failing in the same way.

        The live version's calls decide if there are any new ones. Otherwise its earlier calls and other skills' count.
        """
        if meanwhile := self.live.since(since):
            return share(meanwhile, harm) >= 0.5
        return _failing_with(self.live.calls) is harm or share(self.neighbours.since(since), harm) >= 0.5

    def data(self) -> dict[str, Any]:
        counts = {"totals": list(self.totals.items()), "stuck": list(self.stuck.items())}
        return counts | {"live": self.live.calls, "neighbours": self.neighbours.calls}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        baseline = cls()
        baseline.live, baseline.neighbours = Window(data["live"]), Window(data["neighbours"])
        baseline.totals = Counter({Harm(harm): calls for harm, calls in data["totals"]})
        baseline.stuck = {subject: Harm(harm) for subject, harm in data["stuck"]}
        return baseline


def _failing_with(calls: Sequence[Seen]) -> Harm:
    harms = {call.harm for call in calls[-IN_A_ROW:]}
    return harms.pop() if len(harms) == 1 else Harm.NONE
