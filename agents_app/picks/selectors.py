"""Reads who picks a skill, on behalf of an actor."""

from itertools import islice

from agents_app.picks.audiences import samples_by_version
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require, visible_to
from skills_app.core.statistics.picks import Picks, picks
from skills_app.models import Skill

MAX_VERSIONS = 20


def picks_by_version(actor: Actor, skill: Skill) -> dict[int, Picks]:
    """The newest versions that anyone was offered, by number, newest first."""
    require(actor, Verb.READ, Thing.CALL)
    numbers = dict(visible_to(actor, skill.versions.order_by("-number")).values_list("id", "number"))
    samples = samples_by_version(numbers)
    counted = ((number, picks(*samples[version])) for version, number in numbers.items() if version in samples)
    return dict(islice(((number, each) for number, each in counted if each.offered), MAX_VERSIONS))
