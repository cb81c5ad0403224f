"""Raising a rollout's percentage step by step."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from django.utils import timezone
from pydantic import Field, field_validator

from agents_app.models import Rollout
from agents_app.releases import gate
from skills_app.core.guard.harm import SUSPICIOUS_EVIDENCE
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict

USUAL_SUBJECTS, MAX_SUBJECTS = 50, 5000
FEWEST_QUIET_CALLS = 20
"""The ramp assumes that it has seen every caller after this many calls in a row from subjects that it knows.

With more subjects than this, it takes as many calls as there are subjects.
"""
# Only a new skill's candidate can be called, so no call shows that its percentage covers nobody. After this long, the
# ramp assumes that it has seen every caller.
LONGEST_WAIT_FOR_NEW_SKILL = timedelta(days=1)


class Ramp(Strict):
    steps: list[Annotated[int, Field(ge=1, le=100)]] = Field([5, 25, 50, 100], min_length=1, max_length=20)
    minutes: float = Field(30, ge=0, le=43_200, description="The least time at each step.")
    subjects: int | None = Field(
        None,
        ge=1,
        le=MAX_SUBJECTS,
        description="The fewest that must use the candidate at each step. By default 50, or fewer in a small group.",
    )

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
    picked_less: bool

    def ready(self, now: datetime) -> bool:
        held = self.suspicious or self.gated or self.picked_less
        return now >= self.not_before and self.subjects >= self.subjects_needed and not held


@dataclass
class Step:
    """Who has called since the percentage last changed, by the hashes of their subjects."""

    since: float
    served: set[int] = field(default_factory=set)
    """The subjects for whom the candidate has succeeded."""
    callers: set[int] = field(default_factory=set)
    on_candidate: int = 0
    quiet_calls: int = 0
    """The calls since the last one that came from a new subject."""

    @classmethod
    def of(cls, rollout: Rollout) -> Self:
        since, data = rollout.percent_since.timestamp(), rollout.watch.get("step", {})
        if data.get("since") != since:
            return cls(since)
        served = data["subjects"]
        callers, on_candidate, quiet_calls = data.get("callers", (served, len(served), 0))  # Not kept by 0.2.0.
        return cls(since, set(served), set(callers), on_candidate, quiet_calls)

    def add(self, subject: int, on_candidate: bool, ok: bool) -> None:
        if subject in self.callers:
            self.quiet_calls += 1
        else:
            self.quiet_calls = 0
            self.on_candidate += on_candidate
            if len(self.callers) < MAX_SUBJECTS:
                self.callers.add(subject)
        if on_candidate and ok and len(self.served) < MAX_SUBJECTS:
            self.served.add(subject)

    @property
    def has_seen_everyone(self) -> bool:
        return self.quiet_calls >= max(FEWEST_QUIET_CALLS, len(self.callers))

    def data(self) -> dict[str, Any]:
        callers = [sorted(self.callers), self.on_candidate, self.quiet_calls]
        return {"since": self.since, "subjects": sorted(self.served), "callers": callers}


def is_suspect(rollout: Rollout) -> bool:
    """Whether the guard's evidence is too weak to end the rollout, but too strong to widen it."""
    return bool(rollout.watch.get("suspects", rollout.watch.get("evidence", 0) >= SUSPICIOUS_EVIDENCE))


def _subjects_needed(rollout: Rollout, ramp: Ramp, step: Step) -> int:
    waited = rollout.skill.live_id is None and timezone.now() > rollout.percent_since + LONGEST_WAIT_FOR_NEW_SKILL
    if not (step.has_seen_everyone or waited):
        return ramp.subjects or USUAL_SUBJECTS
    if not step.on_candidate:
        return 0
    # Three quarters are enough. Otherwise one user whose calls always fail would stop the ramp for ever.
    return ramp.subjects or min(USUAL_SUBJECTS, max(1, step.on_candidate * 3 // 4))


def progress(rollout: Rollout) -> Progress | None:
    """How near the next step is. None if there is no ramp, or it has taken its last step: a ramp never publishes."""
    ramp = Ramp.parse(rollout.ramp) if rollout.ramp else None
    if ramp is None or rollout.percent >= ramp.steps[-1]:
        return None
    step = Step.of(rollout)
    return Progress(
        next_percent=next(percent for percent in ramp.steps if percent > rollout.percent),
        not_before=rollout.percent_since + timedelta(minutes=ramp.minutes),
        subjects=len(step.served),
        subjects_needed=_subjects_needed(rollout, ramp, step),
        suspicious=is_suspect(rollout),
        gated=gate.blocks_widening(rollout),
        picked_less=rollout.picked_less,
    )
