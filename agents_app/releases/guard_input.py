"""Reads a rollout's new calls, pairs and complaints from the log, and gives them to its guard in order of time."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, When

from agents_app.call_log.ids import first_id
from agents_app.models import Call, Pair, Rollout, recency
from agents_app.releases.outcomes import HARM, REPEAT, SUBJECT_HASH, WITHOUT_TOKEN, rollout_calls
from agents_app.releases.ramp import Step
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, REFUSED, UNFINISHED, Status
from skills_app.core.guard.harm import Guard
from skills_app.core.guard.vocabulary import CANDIDATE, LIVE, PINNED, Harm
from skills_app.core.guard.windows import WINDOW
from skills_app.models import Skill

HISTORY_CALLS, HISTORY_AGE = 1000, timedelta(days=7)
# The other skills on a connection are read only when the candidate fails, and at most this far back.
NEIGHBOURS_AGE = timedelta(minutes=10)

Event = tuple[datetime, Callable[[], None]]


def has_news() -> Q:
    """Matches the rollouts with a call, a pair or a complaint that their guard has not seen."""
    skill, seen = OuterRef("skill__name"), OuterRef("watched_until")
    calls = rollout_calls(Call.objects.filter(skill=skill, finished_at__gt=seen))
    pairs = Pair.objects.filter(skill=skill, at__gt=seen)
    return Q(Exists(calls)) | Exists(pairs) | Exists(Call.objects.filter(skill=skill, complained_at__gt=seen))


class Reading:
    """A rollout's guard and its ramp's current step, updated with the log up to `until`. Nothing is saved."""

    def __init__(self, rollout: Rollout, until: datetime, max_calls: int) -> None:
        self._rollout, self._since = rollout, rollout.watched_until
        self._own = Call.objects.filter(skill=rollout.skill.name).exclude(channel__in=EXPERIMENT_CHANNELS)
        calls = rollout_calls(self._own).filter(finished_at__gt=self._since, finished_at__lte=until)
        overflow = calls.order_by("finished_at").values_list("finished_at", flat=True)[max_calls:].first()
        self.until, self.caught_up = overflow or until, overflow is None
        self.neighbours_until: float = rollout.watch.get("neighbours_until", rollout.started_at.timestamp())
        self._needs_witnesses = False

        stored = rollout.watch.get("guard")
        self.guard = Guard.from_data(stored) if stored else Guard(100, self._history())
        # A new skill has no live version, so whatever its percentage, the candidate makes every call.
        self.guard.set_percent(rollout.percent if rollout.skill.live_id else 100)
        self.step = Step.of(rollout)
        events = [*self._calls(calls.filter(finished_at__lte=self.until)), *self._pairs(), *self._complaints()]
        self.has_news = bool(events) or calls.exists()
        if self._needs_witnesses:
            events += self._neighbours()
        for _, add_to_guard in sorted(events, key=lambda event: event[0]):
            add_to_guard()
        self.alarm = self.guard.alarm(self._unfinished() if self._needs_witnesses else 0)

    def _history(self) -> Iterator[tuple[int, Harm]]:
        started, live = self._rollout.started_at, self._rollout.skill.live
        if live is None:
            return
        before = self._own.filter(recency.since(first_id(started - HISTORY_AGE)), recency.before(first_id(started)))
        before = before.exclude(REPEAT | WITHOUT_TOKEN)
        latest = recency.newest_first(before.filter(version=live.number, finished_at__isnull=False))[:HISTORY_CALLS]
        for subject, harm, good in reversed(list(latest.values_list(SUBJECT_HASH, HARM, "feedback_good"))):
            yield subject, Harm(harm)
            if good is False and not harm:
                yield subject, Harm.BAD_FEEDBACK

    def _calls(self, calls: QuerySet[Call]) -> Iterator[Event]:
        # The guard judges a paired call by its pair, which may not be stored yet. A failed call is paired if it has a
        # rescue, whose row is complete before its own. A call that the precheck refused gets a pair whenever there is a
        # live version.
        refused = Q(status__in=REFUSED, duration_ms=None) & ~Q(error_code__in=Pair.NEVER_PAIRED)
        paired = Case(
            When(arm=LIVE, then=False),
            When(status=Status.FAILED, then=Exists(Call.objects.filter(attempt_of=OuterRef("id")))),
            When(refused, then=self._rollout.skill.live_id is not None),
            default=False,
        )
        # A call that began under an earlier percentage would not fit the share that the guard expects.
        calls = calls.filter(at__gte=self._rollout.percent_since).exclude(REPEAT)
        for at, subject, arm, harm, is_paired in calls.values_list("finished_at", SUBJECT_HASH, "arm", HARM, paired):
            self._needs_witnesses |= bool(arm != LIVE and harm and not is_paired)
            yield at, partial(self._add_call, subject, arm, Harm(harm), is_paired)

    def _add_call(self, subject: int, arm: str, harm: Harm, paired: bool) -> None:
        self.guard.add_call(subject, arm, harm, paired)
        if self._rollout.ramp and arm != PINNED:
            self.step.add(subject, on_candidate=arm == CANDIDATE, ok=harm is Harm.NONE)

    def _pairs(self) -> Iterator[Event]:
        rollout = self._rollout
        pairs = Pair.objects.filter(
            skill=rollout.skill.name, version=rollout.version.number, at__gt=self._since, at__lte=self.until
        )
        pairs = pairs.filter(call__gte=first_id(rollout.started_at))
        subject: Any = Subquery(Call.objects.filter(id=OuterRef("call")).values(subject=SUBJECT_HASH))
        for pair in pairs.annotate(subject=subject):
            if pair.kind == Pair.RUN:
                yield pair.at, partial(self.guard.add_run_pair, pair.live_ok, pair.candidate_ok)
            elif pair.live_ok or pair.kind == Pair.UNLIKE:
                self._needs_witnesses = True
                yield pair.at, partial(self.guard.add_refusal_pair, pair.subject or 0, pair.live_ok)

    def _complaints(self) -> Iterator[Event]:
        calls = self._own.filter(complained_at__gt=self._since, complained_at__lte=self.until, status=Status.OK)
        calls = calls.filter(at__gte=self._rollout.percent_since).exclude(arm="")
        for at, subject, arm in calls.values_list("complained_at", SUBJECT_HASH, "arm"):
            yield at, partial(self.guard.add_call, subject, arm, Harm.BAD_FEEDBACK)

    def _neighbours(self) -> Iterator[Event]:
        rollout, until = self._rollout, self.until
        since = max(datetime.fromtimestamp(self.neighbours_until, until.tzinfo), until - NEIGHBOURS_AGE)
        self.neighbours_until = until.timestamp()
        others = Skill.objects.filter(live__connections__overlap=rollout.version.connections).exclude(
            id=rollout.skill_id
        )
        calls = Call.objects.filter(
            recency.since(first_id(since - NEIGHBOURS_AGE)),
            skill__in=list(others.values_list("name", flat=True)),
            finished_at__gt=since,
            finished_at__lte=until,
            duration_ms__isnull=False,  # Only a call that ran says anything about the connection.
        )
        calls = calls.exclude(arm__in=(CANDIDATE, PINNED)).exclude(channel__in=EXPERIMENT_CHANNELS)
        for at, subject, harm in calls.order_by("-id").values_list("finished_at", SUBJECT_HASH, HARM)[:WINDOW]:
            yield at, partial(self.guard.add_neighbour, subject, Harm(harm))

    def _unfinished(self) -> int:
        """The candidate's calls that had begun, but not ended, at the moment that was read up to."""
        calls = self._own.filter(arm__in=(CANDIDATE, PINNED), at__range=(self._rollout.started_at, self.until))
        ended_since = rollout_calls(calls).filter(finished_at__gt=self.until)
        return calls.filter(status__in=UNFINISHED).count() + ended_since.count()
