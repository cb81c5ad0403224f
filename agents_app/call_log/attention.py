"""What an operator should look at first."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from agents_app.call_log import calls, statistics
from agents_app.models import Agent, Call, Heartbeat, Rollout
from agents_app.sync import upstream_changes
from skills_app.core.calls.vocabulary import TRIAL_CHANNELS
from skills_app.core.statistics.figures import Figures
from skills_app.models import AuditRecord, Skill
from skills_app.notifications.outbox import GUARD_ROLLBACK

# The sweeper runs every two seconds.
SILENCE = timedelta(seconds=30)


@dataclass(frozen=True)
class Attention:
    last_heartbeat: datetime | None
    failing_since: datetime
    failing: dict[str, Figures]
    guard_rollbacks: list[AuditRecord]
    unknown_actions: int
    disputed_actions: int
    approvals: int
    upstream_changes: list[str]
    rollouts: list[Rollout]

    @property
    def worker_stopped(self) -> bool:
        return self.last_heartbeat is None or timezone.now() - self.last_heartbeat > SILENCE

    @property
    def calm(self) -> bool:
        lists = (self.failing, self.guard_rollbacks, self.upstream_changes, self.rollouts)
        counts = (self.unknown_actions, self.disputed_actions, self.approvals)
        return not (self.worker_stopped or any(counts) or any(lists))


def attention() -> Attention:
    since = statistics.hours_ago(1)
    yesterday = timezone.now() - timedelta(days=1)
    rollouts = Rollout.objects.select_related("skill", "version").only("percent", "skill__name", "version__number")
    return Attention(
        last_heartbeat=Heartbeat.objects.values_list("at", flat=True).first(),
        failing_since=since,
        failing=_failing(since),
        guard_rollbacks=list(AuditRecord.objects.filter(action=GUARD_ROLLBACK, at__gte=yesterday).order_by("-id")),
        unknown_actions=calls.count_up_to(calls.unsettled()),
        disputed_actions=calls.count_up_to(calls.disputed()),
        approvals=calls.waiting_count(),
        upstream_changes=[offer.skill for offer in upstream_changes()],
        rollouts=list(rollouts.order_by("-started_at")),
    )


def _failing(since: datetime) -> dict[str, Figures]:
    """Worst first. A skill that was switched off has been dealt with."""
    failing = {name: figures for name, figures in statistics.health(since=since).items() if figures.state == "failing"}
    names = Skill.objects.filter(name__in=failing, enabled=True, archived=False).values_list("name", flat=True)
    return {name: failing[name] for name in sorted(names, key=lambda name: (-failing[name].unsuccessful, name))}


def first_steps() -> dict[str, bool] | None:
    """How far a new store has come on the way to its first call. None once it has had one."""
    if Call.objects.exclude(channel__in=TRIAL_CHANNELS).exists() or statistics.first_counted():
        return None
    return {
        "skill": Skill.objects.exists(),
        "agent": Agent.objects.exists(),
        "grant": Skill.objects.filter(enabled=True, archived=False, live__isnull=False).exclude(allowlist=[]).exists(),
    }
