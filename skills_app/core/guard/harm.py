"""Decides whether a rollout's candidate is doing harm. docs/method.md explains the three tests that it joins."""

from collections.abc import Iterable
from typing import Any, Self

from skills_app.core.guard.baseline import Baseline
from skills_app.core.guard.ceiling import Ceiling
from skills_app.core.guard.evidence import Evidence
from skills_app.core.guard.never_worked import NeverWorked
from skills_app.core.guard.vocabulary import CANDIDATE, LIVE, PINNED, Alarm, Harm
from skills_app.core.guard.windows import Seen

SUSPICIOUS_EVIDENCE = 3
"""Evidence of this strength is too weak to end a rollout, but strong enough to stop it from growing."""


class Guard:
    """What is known about one rollout. Tell it what happened, in order, and then ask for its `alarm`.

    Its size is bounded, and it can be stored as JSON.
    """

    def __init__(self, percent: int, history: Iterable[tuple[int, Harm]] = ()) -> None:
        """`history` has the subject and the harm of the live version's last calls before the rollout."""
        self.percent = percent
        self.evidence = Evidence()
        self._baseline = Baseline()
        self._never_worked = NeverWorked()
        self._ceiling = Ceiling()
        self._seen = 0
        self._baseline.add_history(
            [self._numbered(subject, harm) for subject, harm in history if harm is not Harm.LOOPING]
        )
        # These two hold what has happened since the last `alarm`, and are not stored.
        self._evidence_alarm: Alarm | None = None
        self._new_harms: set[Harm] = set()

    @property
    def suspects(self) -> bool:
        return self.evidence.value >= SUSPICIOUS_EVIDENCE or self._never_worked.suspects

    def set_percent(self, percent: int) -> None:
        if percent != self.percent:
            self.percent = percent
            self.evidence.forget_shares()

    def add_call(self, subject: int, arm: str, harm: Harm, paired: bool = False) -> None:
        """Takes a finished call, or bad feedback on one.

        `paired` means that the live version is given the same call too. The result of that pair arrives separately, and
        says which version is to blame.
        """
        if arm != PINNED and 0 < self.percent < 100:
            self.evidence.add_call(subject, arm == CANDIDATE, harm, self.percent)
            if harm:
                self._evidence_alarm = self._evidence_alarm or self.evidence.alarm()
        if arm != LIVE and not paired:
            self._add_to_rules(subject, harm)
        elif arm == LIVE and harm is not Harm.LOOPING:
            self._baseline.add_live(self._numbered(subject, harm))

    def add_run_pair(self, live_ok: bool, candidate_ok: bool) -> None:
        """Takes the results of running one of the candidate's failed queries again on both versions."""
        if candidate_ok:
            self._never_worked.successes += 1
        elif live_ok:
            self._never_worked.add_lost_pair()
        if live_ok != candidate_ok:
            self.evidence.add_pair(lost=live_ok)
            self._evidence_alarm = self._evidence_alarm or self.evidence.alarm()

    def add_refusal_pair(self, subject: int, live_ok: bool) -> None:
        """Takes a refusal by the candidate that the live version would not have made, or not for the same reason.

        It adds nothing to the evidence, which would in time end any candidate that is meant to be stricter.
        """
        self._add_to_rules(subject, Harm.NEWLY_REFUSED if live_ok else Harm.REFUSED)

    def add_neighbour(self, subject: int, harm: Harm) -> None:
        """Takes a call of another skill on one of the candidate's connections."""
        self._baseline.neighbours.add(self._numbered(subject, harm))

    def alarm(self, unfinished: int = 0) -> Alarm | None:
        """Why the rollout must end, if it must. `unfinished` counts the candidate's calls that are still under way."""
        alarm = self._evidence_alarm or self._never_worked.alarm(self._baseline, unfinished)
        for harm in sorted(self._new_harms):
            alarm = alarm or self._ceiling.alarm(harm, self._baseline, unfinished)
        self._evidence_alarm, self._new_harms = None, set()
        return alarm

    def _add_to_rules(self, subject: int, harm: Harm) -> None:
        if harm and self._baseline.stuck.get(subject) is harm:
            return
        if harm is Harm.NONE:
            self._baseline.stuck.pop(subject, None)
        elif harm is Harm.ASKED and not self._baseline.totals:  # For all we know, this skill always asks first.
            return
        call = self._numbered(subject, harm)
        self._never_worked.add(call)
        # Counting these would turn three chance failures into a minute of nothing but failures.
        if harm is not Harm.LOOPING:
            self._ceiling.add(call)
            if harm:
                self._new_harms.add(harm)

    def _numbered(self, subject: int, harm: Harm) -> Seen:
        self._seen += 1
        return Seen(self._seen, subject, harm)

    def data(self) -> dict[str, Any]:
        return self.evidence.data() | {
            "percent": self.percent,
            "seen": self._seen,
            "baseline": self._baseline.data(),
            "never_worked": self._never_worked.data(),
            "ceiling": self._ceiling.data(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        guard = cls(data["percent"])
        if "baseline" in data:
            guard._seen, guard._baseline = data["seen"], Baseline.from_data(data["baseline"])
            guard._never_worked = NeverWorked.from_data(data["never_worked"])
            guard._ceiling = Ceiling.from_data(data["ceiling"])
        else:  # Version 0.2.0 kept the latest calls of both versions, and noted only whether each was a fault.
            for _, subject, arm, fault in data["ceiling"]:
                guard.add_call(subject, arm, Harm.FAULT if fault else Harm.NONE)
            guard._evidence_alarm, guard._new_harms = None, set()
        guard.evidence = Evidence.from_data(data)
        return guard
