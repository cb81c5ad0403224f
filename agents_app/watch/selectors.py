"""Reading watches and alerts, on behalf of an actor."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from agents_app.models import Alert, Watch
from agents_app.watch.alerts import version_to_restore
from agents_app.watch.published import has_worked
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import visible_to
from skills_app.models import AuditRecord, Skill
from skills_app.notifications.events import PUBLISH_ROLLBACK

ROLLBACK_SHOWN_FOR = timedelta(days=1)


@dataclass(frozen=True)
class Failing:
    alert: Alert

    @property
    def is_candidate(self) -> bool:
        live = self.alert.skill.live
        return live is None or live.number != self.alert.version

    @property
    def roll_back_to(self) -> int | None:
        return None if self.is_candidate else version_to_restore(self.alert.skill)


def failing_skills(actor: Actor, skill: Skill | None = None) -> list[Failing]:
    """The open alerts about versions that are still served, newest first."""
    served = Q(version=F("skill__live__number")) | Q(version=F("skill__rollout__version__number"))
    alerts = Alert.objects.filter(served, recovered_at=None, skill__enabled=True, skill__archived=False)
    alerts = visible_to(actor, alerts.filter(skill=skill) if skill else alerts)
    return [
        Failing(each) for each in alerts.select_related("skill__live").defer("skill__live__data").order_by("-since")
    ]


def open_watch(actor: Actor, skill: Skill) -> Watch | None:
    watches = Watch.objects.filter(skill=skill, skill__archived=False, started_at__gt=timezone.now() - Watch.LASTS)
    watch = visible_to(actor, watches).select_related("skill", "version", "earlier").first()
    return watch if watch and not has_worked(watch) else None


def recent_rollback(actor: Actor, skill: Skill) -> AuditRecord | None:
    """The guard's rollback of a published version, until something else is published."""
    since = timezone.now() - ROLLBACK_SHOWN_FOR
    records = visible_to(actor, AuditRecord.objects.filter(skill=skill.name, action=PUBLISH_ROLLBACK, at__gte=since))
    record = records.order_by("-id").first()
    return (
        record if record and record.after and skill.live and record.after["live_version"] == skill.live.number else None
    )
