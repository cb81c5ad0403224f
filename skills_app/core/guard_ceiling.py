"""The limit on timeouts and server errors, for a rollout with nothing to compare."""

from typing import Any, Self

LIVE, CANDIDATE, PINNED = "live", "candidate", "pinned"

CEILING = 0.25
FEWEST_FAULTS = 10
WINDOW = 100
CALLS_PER_SUBJECT = 20
SUBJECTS_TO_COMPARE = 20
# The fault is not the candidate's if the live version meanwhile failed at least this part as often.
SHARED_OUTAGE = 0.25


class _Window:
    """One version's latest calls, of which a single subject can hold only a few."""

    def __init__(self) -> None:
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

    def comparable(self) -> bool:
        """Whether both versions have enough subjects for the comparison to decide alone."""
        return (
            self._candidate.subjects(CANDIDATE) >= SUBJECTS_TO_COMPARE
            and self._live.subjects(LIVE) >= SUBJECTS_TO_COMPARE
        )

    def breach(self) -> dict[str, float] | None:
        """The figures, if the call just added took the candidate over the ceiling."""
        calls = self._candidate.calls
        faults = {number: subject for number, (subject, _, fault) in calls.items() if fault}
        if self._seen not in faults or len(faults) < FEWEST_FAULTS:
            return None
        subjects = {subject for subject, _, _ in calls.values()}
        affected = set(faults.values())
        rate = len(faults) / len(calls)
        if rate <= CEILING or len(affected) / len(subjects) <= CEILING:
            return None
        # The longer look covers a live version that is called too seldom to show in the shorter.
        live_rate = max(self._live_rate(min(faults)), self._live_rate(self._seen - 2 * WINDOW))
        if live_rate >= rate * SHARED_OUTAGE:
            # Otherwise the outage's faults would be held against the candidate once it is over.
            self._candidate = _Window()
            return None
        return {
            "ceiling": CEILING,
            "calls": len(calls),
            "faults": len(faults),
            "subjects": len(subjects),
            "affected_subjects": len(affected),
        }

    def _live_rate(self, since: int) -> float:
        faults = [fault for number, (_, _, fault) in self._live.calls.items() if number > since]
        return sum(faults) / len(faults) if faults else 0.0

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
