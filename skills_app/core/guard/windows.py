"""The latest calls of one group of callers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from skills_app.core.guard.vocabulary import Harm

WINDOW = 100
CALLS_PER_SUBJECT = 20


class Seen(NamedTuple):
    number: int
    """Its place among all the calls that the guard has seen."""
    subject: int
    harm: Harm


class Window:
    """The last WINDOW calls. Each subject has at most CALLS_PER_SUBJECT of them, so that none can fill the window."""

    def __init__(self, calls: Iterable[Sequence[int]] = ()) -> None:
        self.calls = [Seen(number, subject, Harm(harm)) for number, subject, harm in calls]
        self._counts = Counter(call.subject for call in self.calls)

    def add(self, call: Seen) -> None:
        """Bad feedback is not another call. It changes the subject's latest success, if that is still here."""
        if call.harm is Harm.BAD_FEEDBACK:
            for index, earlier in reversed(list(enumerate(self.calls))):
                if (earlier.subject, earlier.harm) == (call.subject, Harm.NONE):
                    self.calls[index] = earlier._replace(harm=call.harm)
                    break
            return
        self.calls.append(call)
        self._counts[call.subject] += 1
        if self._counts[call.subject] > CALLS_PER_SUBJECT:
            self._drop_oldest_of(call.subject)
        elif len(self.calls) > WINDOW:
            self._drop_oldest_of(self.calls[0].subject)

    def _drop_oldest_of(self, subject: int) -> None:
        self.calls.remove(next(call for call in self.calls if call.subject == subject))
        self._counts[subject] -= 1

    def since(self, number: int) -> list[Seen]:
        return [call for call in self.calls if call.number >= number]

    def clear(self, harm: Harm) -> None:
        """Count the calls that failed in this way as successes from now on."""
        self.calls = [call._replace(harm=Harm.NONE) if call.harm is harm else call for call in self.calls]


def count(calls: Iterable[Seen], harm: Harm) -> int:
    return sum(call.harm is harm for call in calls)


def share(calls: Sequence[Seen], harm: Harm) -> float:
    return count(calls, harm) / len(calls) if calls else 0.0
