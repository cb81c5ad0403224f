"""What the log holds, and what a shorter retention or an erasure would remove from it."""

from datetime import datetime

from agents_app.call_log.retention import erasure, pruning, sizing
from agents_app.call_log.search import capped_count
from agents_app.models import Call
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may_everywhere, require, visible_to


def retention_days(actor: Actor) -> int:
    require(actor, Verb.READ, Thing.RETENTION)
    return pruning.days()


def oldest_call(actor: Actor) -> datetime | None:
    return visible_to(actor, Call.objects.order_by("id")).values_list("at", flat=True).first()


def disk_use(actor: Actor) -> sizing.DiskUse | None:
    """The size reflects every team's calls, so it is None for someone who cannot read them all."""
    days = retention_days(actor)
    return sizing.disk_use(days) if may_everywhere(actor, Verb.READ, Thing.CALL) else None


def expiring_count(actor: Actor, days: int) -> int:
    """How many calls would be removed if calls were kept for this many days."""
    return capped_count(visible_to(actor, pruning.expired(days)))


def traces_of(actor: Actor, person: erasure.EndUser) -> erasure.Traces:
    """How much an erasure of this end user would remove."""
    require(actor, Verb.ERASE, Thing.CALL)
    return erasure.find(person).count()
