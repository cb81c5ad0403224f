"""What the guard is told about a call, and what it answers."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

LIVE, CANDIDATE, PINNED = "live", "candidate", "pinned"


class Harm(IntEnum):
    """How a call failed to give its result. The guard's state stores these numbers, so they never change."""

    NONE = 0
    FAULT = 1
    """A timeout or a server error."""
    DENIED = 2
    """It ran and the answer was no, as with a 404 or a failed `success` rule."""
    REFUSED = 3
    """It was rejected, and did not run."""
    NEWLY_REFUSED = 4
    """The candidate's precheck stopped a call that the live version's would have passed."""
    ASKED = 5
    """It needs something from the user."""
    DECLINED = 6
    """Nobody approved it."""
    LOOPING = 7
    """It was not even tried, because the calls before it in its conversation had failed."""
    BAD_FEEDBACK = 8
    """It succeeded, but the application then said that the result was bad."""


@dataclass(frozen=True)
class Alarm:
    """Why the rollout must end, with the figures that go into the audit log."""

    test: Literal["comparison", "pairs", "never_worked", "ceiling"]
    figures: dict[str, float]
