"""Whether those who are offered a rollout's candidate call it as often as the others call the live version."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from agents_app.models import Audience, Rollout
from agents_app.picks.audiences import joined, offered_and_called, picks_of
from skills_app.core.guard.vocabulary import CANDIDATE, LIVE, PINNED
from skills_app.core.statistics.picks import Picks, is_picked_less, tally
from skills_app.notifications.events import PICKED_LESS
from skills_app.notifications.outbox import notify

# An audience is committed a little after its `updated_at`.
READ_DELAY = timedelta(seconds=1)


@dataclass(frozen=True)
class Picking:
    live: Picks
    candidate: Picks
    pinned: Picks
    picked_less: bool


def compare(rollout: Rollout) -> Picking:
    audiences = list(Audience.objects.filter(rollout=rollout.id))
    live, candidate, pinned = (picks_of(_of_arm(arm, audiences)) for arm in (LIVE, CANDIDATE, PINNED))
    return Picking(live, candidate, pinned, _picked_less(audiences))


def watch_picking() -> None:
    """Judge each rollout that has new subjects. This goes by offers, so it also sees a candidate that nobody calls."""
    news = Audience.objects.filter(rollout=OuterRef("id"), updated_at__gt=OuterRef("picks_read_until"))
    for rollout in Rollout.objects.filter(Exists(news)).select_related("skill", "version"):
        until = timezone.now() - READ_DELAY
        picked_less = _picked_less(list(Audience.objects.filter(rollout=rollout.id)))
        with transaction.atomic():
            Rollout.objects.filter(id=rollout.id).update(picked_less=picked_less, picks_read_until=until)
            if picked_less:
                _announce_once(rollout)


def _picked_less(audiences: list[Audience]) -> bool:
    """Each percentage is tested by itself. Taken together, one version's subjects would have had longer to call it."""
    pinned = joined(
        _of_arm(PINNED, audiences)
    )  # Pinned subjects were chosen by hand, so they are left out of both sides.

    def counted(arm: str, percent: int | None) -> tuple[int, int]:
        offered, called = offered_and_called([each for each in _of_arm(arm, audiences) if each.percent == percent])
        return tally(offered.without(pinned), called)

    percents = {audience.percent for audience in audiences}
    return any(is_picked_less(counted(LIVE, percent), counted(CANDIDATE, percent)) for percent in percents)


def _of_arm(arm: str, audiences: list[Audience]) -> list[Audience]:
    return [audience for audience in audiences if audience.arm == arm]


def _announce_once(rollout: Rollout) -> None:
    if Rollout.objects.filter(id=rollout.id, picked_less_at=None).update(picked_less_at=timezone.now()):
        notify(
            PICKED_LESS, {"skill": rollout.skill.name, "version": rollout.version.number, "percent": rollout.percent}
        )
