"""Reads who picks a skill, on behalf of an actor."""

from agents_app.models import Audience
from agents_app.picks.audiences import picks_of
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import visible_to
from skills_app.core.statistics.picks import Picks
from skills_app.models import Skill

MAX_VERSIONS = 20


def picks_by_version(actor: Actor, skill: Skill) -> dict[int, Picks]:
    """The newest versions that anyone was offered, by number, newest first."""
    audiences = visible_to(actor, Audience.objects.only("called", "digests", "ceiling"))
    found: dict[int, Picks] = {}
    for version, number in visible_to(actor, skill.versions.order_by("-number")).values_list("id", "number"):
        if (picks := picks_of(audiences.filter(versions__contains=[version]))).offered:
            found[number] = picks
        if len(found) == MAX_VERSIONS:
            break
    return found
