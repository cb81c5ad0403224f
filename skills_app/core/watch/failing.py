"""Whether a skill is failing or has recovered, judged by its latest calls."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

BROKEN_IN_A_ROW, FAILED_IN_A_ROW = 3, 5
# On a busy skill, a few failures in a row are chance. They count only once nothing has succeeded for this long.
SILENCE_S = 10
# A skill that still has successes is failing if these shares of at least this many calls are broken, or fail at all.
ENOUGH_CALLS, BROKEN_SHARE, FAILED_SHARE = 20, 0.25, 0.6
# With fewer failures than this, no limit above is reached.
FEWEST_FAILURES = min(BROKEN_IN_A_ROW, BROKEN_SHARE * ENOUGH_CALLS)
# One end user's bad input counts this many times at most.
PER_USER = 2

# A skill has recovered after this many successes in a row, and this many seconds without failing. Both grow with each
# relapse, so that an alert does not keep opening and closing.
WORKED_IN_A_ROW, CALM_S = 3, 30
MAX_RELAPSES = 4
# A skill that is seldom called needs only one success, once it has been calm for this many times as long.
QUIET_FACTOR = 20


class Ending(Enum):
    OK = auto()
    BROKEN = auto()
    """No input explains it: a timeout, a server error, or a context that the application does not send."""
    DENIED = auto()
    """The downstream system said no, as to an order that does not exist."""
    REFUSED = auto()
    """The precheck refused what the model sent."""


class Seen(NamedTuple):
    ending: Ending
    age_s: float
    user: str = ""
    """The end user or the conversation. Empty if the application names neither."""


def is_failing(calls: Sequence[Seen]) -> bool:
    """`calls` are newest first."""
    calls = _without_repeated_bad_input(calls)
    streak = list(takewhile(lambda call: call.ending is not Ending.OK, calls))
    is_silent = len(streak) == len(calls) or calls[len(streak)].age_s >= SILENCE_S
    if is_silent and (_broken(streak) >= BROKEN_IN_A_ROW or len(streak) >= FAILED_IN_A_ROW):
        return True
    if len(calls) < ENOUGH_CALLS:
        return False
    # The latest calls must be over the limit too. Otherwise an outage that has ended would still count.
    return all(_nearness_to_limit(part) >= 1 for part in (calls, calls[:ENOUGH_CALLS]))


def has_recovered(calls: Sequence[Seen], calm_s: float, relapses: int) -> bool:
    """`calls` are those since the alert, newest first. The skill was last found failing `calm_s` seconds ago."""
    calls, patience = _without_repeated_bad_input(calls), 2 ** min(relapses, MAX_RELAPSES)
    needed_s = CALM_S * patience**2
    if calm_s < needed_s:
        return False
    worked = len(list(takewhile(lambda call: call.ending is Ending.OK, calls)))
    recent = [call for call in calls if call.age_s < calm_s]
    if len(recent) >= ENOUGH_CALLS:
        return _nearness_to_limit(recent) <= 0.5
    return worked >= WORKED_IN_A_ROW * patience or (worked > 0 and calm_s >= QUIET_FACTOR * needed_s)


def error_summary(code: str, message: str) -> str:
    """A summary of an error that is safe to send outside the server: a standard code, and any HTTP status.

    The message may quote an end user, and so may an error code that a skill made up.
    """
    code = code if re.fullmatch(r"[A-Z_]{1,64}|[0-9]{1,5}", code) else "EXECUTOR_ERROR"
    status = re.search(r" answered (HTTP [0-9]{3})\.", message)
    return f"{code} ({status[1]})" if status else code


def _without_repeated_bad_input(calls: Sequence[Seen]) -> list[Seen]:
    """Leave out each user's refused and denied calls beyond PER_USER, since one user's bad input is not an outage.

    If the skill has only one user, all their denied calls are kept, because nobody else could reveal a fault.
    """
    has_one_user = len({call.user for call in calls}) == 1
    suspect = (Ending.REFUSED,) if has_one_user else (Ending.REFUSED, Ending.DENIED)
    counts: Counter[str] = Counter()
    kept = []
    for call in calls:
        if call.user and call.ending in suspect:
            counts[call.user] += 1
            if counts[call.user] > PER_USER:
                continue
        kept.append(call)
    return kept


def _broken(calls: Sequence[Seen]) -> int:
    return sum(call.ending is Ending.BROKEN for call in calls)


def _nearness_to_limit(calls: Sequence[Seen]) -> float:
    """How near the calls are to BROKEN_SHARE or FAILED_SHARE. At 1 or more, one of the two is reached."""
    failed = sum(call.ending is not Ending.OK for call in calls)
    return max(_broken(calls) / BROKEN_SHARE, failed / FAILED_SHARE) / len(calls)
