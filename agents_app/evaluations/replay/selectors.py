"""Reading replays as an actor. Everyone may read verdicts and counts, but not everyone the calls behind them."""

from django.db.models import Count, Q

from agents_app.evaluations.selectors import Progress
from agents_app.models import Replay, ReplayedCall
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, may, visible_to
from skills_app.core.errors import NotFound
from skills_app.core.replay.judging import Outcome
from skills_app.core.text import Text
from skills_app.models import Skill, Version

DIFFERENT = (Outcome.BROKEN, Outcome.CHANGED, Outcome.FIXED)


def get_replay(actor: Actor, replay_id: int) -> Replay:
    replays = visible_to(actor, Replay.objects.select_related("skill", "version", "baseline"))
    if replay := replays.filter(id=replay_id).first():
        return replay
    raise NotFound(Text("There is no such replay."))


def latest_replay(actor: Actor, skill: Skill, version: Version) -> Replay | None:
    """The latest replay of this version against the version that is live now."""
    replays = visible_to(actor, skill.replays.select_related("version", "baseline"))
    return replays.filter(version=version, baseline=skill.live).order_by("id").last()


def progress(actor: Actor, replay: Replay) -> Progress:
    calls = visible_to(actor, replay.calls.all())
    return Progress(**calls.aggregate(done=Count("id", filter=~Q(outcome="")), total=Count("id")))


def differing_calls(actor: Actor, replay: Replay) -> list[ReplayedCall]:
    """The broken calls, then the changed and the fixed ones. Someone who may not read payloads gets none."""
    calls = visible_to(actor, replay.calls.filter(outcome__in=DIFFERENT))
    if not may(actor, Verb.READ_PAYLOADS, replay):
        return []
    calls = calls.select_related("call", "case").defer("call__raw_result", "call__result", "call__sealed")
    return list(calls.order_by("outcome", "id"))
