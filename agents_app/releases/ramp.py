"""Raising a rollout's percentage step by step."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field, field_validator

from agents_app.models import Rollout
from agents_app.releases import gate
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict

# Evidence of harm that is too weak for the guard to act on, but too strong to widen the rollout.
SUSPICIOUS_EVIDENCE = 3


class Ramp(Strict):
    steps: list[Annotated[int, Field(ge=1, le=100)]] = Field([5, 25, 50, 100], min_length=1, max_length=20)
    minutes: float = Field(30, ge=0, le=43_200, description="The least time at each step.")
    subjects: int = Field(50, ge=1, le=5000, description="The fewest that must use the candidate at each step.")

    @field_validator("steps")
    @classmethod
    def _check_rising(cls, steps: list[int]) -> list[int]:
        if steps != sorted(set(steps)):
            raise ValueError(Text("Each step must be higher than the one before."))
        return steps


@dataclass(frozen=True)
class Progress:
    next_percent: int
    not_before: datetime
    subjects: int
    subjects_needed: int
    suspicious: bool
    gated: bool

    def ready(self, now: datetime) -> bool:
        held = self.suspicious or self.gated
        return now >= self.not_before and self.subjects >= self.subjects_needed and not held


def served_subjects(rollout: Rollout) -> list[int]:
    """The hashed subjects that the candidate has served successfully since the percentage last changed."""
    step = rollout.watch.get("step", {})
    return step["subjects"] if step.get("since") == rollout.percent_since.timestamp() else []


def progress(rollout: Rollout) -> Progress | None:
    """How near the next step is. None if there is no ramp, or it has taken its last step: a ramp never publishes."""
    ramp = Ramp.parse(rollout.ramp) if rollout.ramp else None
    if ramp is None or rollout.percent >= ramp.steps[-1]:
        return None
    return Progress(
        next_percent=next(step for step in ramp.steps if step > rollout.percent),
        not_before=rollout.percent_since + timedelta(minutes=ramp.minutes),
        subjects=len(served_subjects(rollout)),
        subjects_needed=ramp.subjects,
        suspicious=rollout.watch.get("evidence", 0) >= SUSPICIOUS_EVIDENCE,
        gated=gate.blocks_widening(rollout),
    )
