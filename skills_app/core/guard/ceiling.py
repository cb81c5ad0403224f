"""The guard's second test: a fixed limit on the share of the candidate's calls that are faults.

A fault is a timeout or a server error. Unlike the comparison, this test also works when the live version has few
callers or none, as for a new skill or at 100%.
"""

from typing import Any, Self

LIVE, CANDIDATE, PINNED = "live", "candidate", "pinned"

CEILING = 0.25
CEILING_WHILE_COMPARING = 0.5
"""With enough subjects, the comparison should decide, so the limit is higher. One is still needed, because the
comparison counts each failing subject once, and a few dozen subjects may never give it enough evidence."""
FEWEST_FAULTS = 10
WINDOW = 100
CALLS_PER_SUBJECT = 20
SUBJECTS_TO_COMPARE = 20
SHARED_OUTAGE = 0.25
"""If the live version's fault rate is at least this fraction of the candidate's, the candidate is not blamed."""


class _Window:
    """One version's last WINDOW calls. At most CALLS_PER_SUBJECT are one subject's, so that it cannot fill them all."""

    def __init__(self) -> None:
        # Each call's subject, arm and whether it was a fault, under its sequence number.
        self.calls: dict[int, tuple[int, str, bool]] = {}
        self._by_subject: dict[int, list[int]] = {}

    def add(self, number: int, subject: int, arm: str, fault: bool) -> None:
        self.calls[number] = (subject, arm, fault)
        own = self._by_subject.setdefault(subject, [])
        own.append(number)
        if len(own) > CALLS_PER_SUBJECT:
            self._drop_oldest_of(subject)
        elif len(self.calls) > WINDOW:
            self._drop_oldest_of(next(iter(self.calls.values()))[0])

    def _drop_oldest_of(self, subject: int) -> None:
        own = self._by_subject[subject]
        del self.calls[own.pop(0)]
        if not own:
            del self._by_subject[subject]

    def clear_faults(self) -> None:
        self.calls = {number: (subject, arm, False) for number, (subject, arm, _) in self.calls.items()}

    def subjects(self, arm: str) -> int:
        return len({subject for subject, its_arm, _ in self.calls.values() if its_arm == arm})


class Ceiling:
    def __init__(self) -> None:
        self._seen = 0
        self._live = _Window()
        self._candidate = _Window()

    def add(self, subject: int, arm: str, fault: bool) -> None:
        self._seen += 1
        (self._live if arm == LIVE else self._candidate).add(self._seen, subject, arm, fault)

    def breach(self, compared: bool) -> dict[str, float] | None:
        """The figures for the audit log if the call just added took the candidate over the ceiling, or else None.

        `compared` says whether that call also went into the guard's comparison.
        """
        calls = self._candidate.calls
        if self._seen not in calls:  # The call went to the live version.
            return None
        faults = {number: subject for number, (subject, _, fault) in calls.items() if fault}
        if len(faults) < FEWEST_FAULTS:
            return None
        subjects, affected = {subject for subject, _, _ in calls.values()}, set(faults.values())
        # While most calls come from a new subject, there may soon be enough subjects to compare.
        subjects_arriving = len(calls) < min(WINDOW, 2 * len(subjects))
        comparing = compared and (subjects_arriving or self._comparable())
        ceiling = CEILING_WHILE_COMPARING if comparing else CEILING
        rate = len(faults) / len(calls)
        if min(rate, len(affected) / len(subjects)) <= ceiling:
            return None
        meanwhile = self._live_faults(since=min(faults))
        # Is the live version failing too? Look at its calls since the candidate's first fault. It may have had none
        # in that time, so also look further back.
        for live in (meanwhile, self._live_faults(since=self._seen - 2 * WINDOW)):
            if live and sum(live) / len(live) >= rate * SHARED_OUTAGE:
                # Forget these faults, or they would count against the candidate once the live version recovers.
                self._candidate.clear_faults()
                return None
        if comparing and len(meanwhile) < SUBJECTS_TO_COMPARE:  # Too few live calls to rule out a shared outage.
            return None
        counts = {"calls": len(calls), "faults": len(faults), "subjects": len(subjects), "affected": len(affected)}
        return {"ceiling": ceiling, **counts}

    def _comparable(self) -> bool:
        return min(self._candidate.subjects(CANDIDATE), self._live.subjects(LIVE)) >= SUBJECTS_TO_COMPARE

    def _live_faults(self, since: int) -> list[bool]:
        return [fault for number, (_, _, fault) in self._live.calls.items() if number > since]

    def data(self) -> list[Any]:
        calls = self._live.calls | self._candidate.calls
        return [[number, *calls[number]] for number in sorted(calls)]

    @classmethod
    def from_data(cls, data: list[Any]) -> Self:
        ceiling = cls()
        for number, subject, arm, fault in data:
            ceiling._seen = number - 1
            ceiling.add(subject, arm, fault)
        return ceiling
