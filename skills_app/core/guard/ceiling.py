"""The limit on timeouts and server errors, for a rollout with nothing to compare."""

from typing import Any, Self

LIVE, CANDIDATE, PINNED = "live", "candidate", "pinned"

CEILING = 0.25
# With enough subjects the comparison decides. But it counts each once, so a few dozen may not suffice.
BACKSTOP = 0.5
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

    def forgive(self) -> None:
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
        """The figures, if the call just added took the candidate over the ceiling."""
        calls = self._candidate.calls
        if self._seen not in calls:
            return None
        faults = {number: subject for number, (subject, _, fault) in calls.items() if fault}
        if len(faults) < FEWEST_FAULTS:
            return None
        subjects, affected = {subject for subject, _, _ in calls.values()}, set(faults.values())
        # While most calls still bring a new subject, it is too early to say that there are few.
        filling = len(calls) < min(WINDOW, 2 * len(subjects))
        backstop = compared and (filling or self._comparable())
        ceiling = BACKSTOP if backstop else CEILING
        rate = len(faults) / len(calls)
        if min(rate, len(affected) / len(subjects)) <= ceiling:
            return None
        meanwhile = self._live_faults(since=min(faults))
        # The longer look covers a live version that is called too seldom to show in the shorter.
        for live in (meanwhile, self._live_faults(since=self._seen - 2 * WINDOW)):
            if live and sum(live) / len(live) >= rate * SHARED_OUTAGE:
                # Otherwise the outage's faults would be held against the candidate once it is over.
                self._candidate.forgive()
                return None
        if backstop and len(meanwhile) < SUBJECTS_TO_COMPARE:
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
