"""Reads who picks a skill, on behalf of an actor."""

from collections import defaultdict
from itertools import islice

from agents_app.models import Audience
from agents_app.picks.audiences import picks_of
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import visible_to
from skills_app.core.statistics.picks import Picks
from skills_app.models import Skill

MAX_VERSIONS = 20


def picks_by_version(actor: Actor, skill: Skill) -> dict[int, Picks]:
    """The newest versions that anyone was offered, by number, newest first."""
    numbers = dict(visible_to(actor, skill.versions.order_by("-number")).values_list("id", "number"))
    naming_one = Audience.objects.filter(versions__overlap=list(numbers))
    audiences = defaultdict(list)
    for audience in visible_to(actor, naming_one.only("versions", "called", "digests", "ceiling")):
        for version in numbers.keys() & audience.versions:
            audiences[version].append(audience)
    counted = ((number, picks_of(audiences[version])) for version, number in numbers.items() if version in audiences)
    return dict(islice(((number, picks) for number, picks in counted if picks.offered), MAX_VERSIONS))
