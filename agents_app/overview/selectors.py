"""What an operator should look at first."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents_app.call_log import selectors as calls
from agents_app.call_log.statistics import selectors as statistics
from agents_app.call_log.statistics.periods import hours_ago
from agents_app.models import Agent, Call, Rollout
from agents_app.review.selectors import waiting_count
from agents_app.sync.selectors import upstream_changes
from agents_app.watch.selectors import Failing, failing_skills
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import visible_to
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS
from skills_app.core.statistics.figures import Figures
from skills_app.models import AuditRecord, Skill
from skills_app.notifications.events import GUARD_ROLLBACK, PUBLISH_ROLLBACK, SKILL_RECOVERED

# The sweeper writes a heartbeat every two seconds. After this long without one, the worker counts as stopped.
HEARTBEAT_TIMEOUT = timedelta(seconds=30)
_ROLLBACKS = (GUARD_ROLLBACK, PUBLISH_ROLLBACK)


@dataclass(frozen=True)
class Attention:
    last_heartbeat: datetime | None
    alerts: list[Failing]
    failing_since: datetime
    failing: dict[str, Figures]
    """The skills that have no alert, but whose figures are bad."""
    guard_rollbacks: list[AuditRecord]
    unknown_actions: int
    disputed_actions: int
    approvals: int
    change_requests: int
    upstream_changes: list[str]
    rollouts: list[Rollout]

    @property
    def worker_stopped(self) -> bool:
        return self.last_heartbeat is None or timezone.now() - self.last_heartbeat > HEARTBEAT_TIMEOUT

    @property
    def calm(self) -> bool:
        lists = (self.alerts, self.failing, self.guard_rollbacks, self.upstream_changes, self.rollouts)
        counts = (self.unknown_actions, self.disputed_actions, self.approvals, self.change_requests)
        return not (self.worker_stopped or any(counts) or any(lists))


def attention(actor: Actor) -> Attention:
    since = hours_ago(1)
    yesterday = timezone.now() - timedelta(days=1)
    rollbacks = visible_to(actor, AuditRecord.objects.filter(action__in=_ROLLBACKS, at__gte=yesterday))
    alerts = failing_skills(actor)
    rollouts = visible_to(actor, Rollout.objects.select_related("skill", "version")).only(
        "percent", "skill__name", "version__number"
    )
    return Attention(
        last_heartbeat=statistics.last_heartbeat(actor),
        alerts=alerts,
        failing_since=since,
        failing=_failing(actor, since, alerted=[each.alert.skill.name for each in alerts]),
        guard_rollbacks=list(rollbacks.order_by("-id")),
        unknown_actions=calls.unsettled_count(actor),
        disputed_actions=calls.disputed_count(actor),
        approvals=calls.held_count(actor),
        change_requests=waiting_count(actor),
        upstream_changes=[offer.skill for offer in upstream_changes(actor)],
        rollouts=list(rollouts.order_by("-started_at")),
    )


def _failing(actor: Actor, since: datetime, alerted: list[str]) -> dict[str, Figures]:
    """The failing skills, worst first, except those that were switched off or rolled back, or have recovered."""
    health = statistics.health(actor, since=since)
    failing = {name: figures for name, figures in health.items() if figures.state == "failing"}
    mended = AuditRecord.objects.filter(action__in=(*_ROLLBACKS, SKILL_RECOVERED), at__gte=since).values("skill")
    skills = _enabled_skills(actor).filter(name__in=failing.keys() - alerted).exclude(name__in=mended)
    names = skills.values_list("name", flat=True)
    return {name: failing[name] for name in sorted(names, key=lambda name: (-failing[name].unsuccessful, name))}


def first_steps(actor: Actor) -> dict[str, bool] | None:
    """Which of the steps towards a new store's first call are done. None once an agent has made a call."""
    agents_calls = visible_to(actor, Call.objects.exclude(channel__in=EXPERIMENT_CHANNELS))
    if agents_calls.exists() or statistics.first_counted(actor):
        return None
    return {
        "skill": visible_to(actor, Skill.objects.all()).exists(),
        "agent": visible_to(actor, Agent.objects.all()).exists(),
        "grant": _enabled_skills(actor).filter(live__isnull=False).exclude(allowlist=[], group_agents=[]).exists(),
    }


def _enabled_skills(actor: Actor) -> QuerySet[Skill]:
    return visible_to(actor, Skill.objects.filter(enabled=True, archived=False))
