"""Starting a replay, and giving its verdict."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents_app.evaluations.replay import sampling
from agents_app.evaluations.replay.selectors import latest_replay
from agents_app.models import Replay, ReplayedCall
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may, require
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import Invalid
from skills_app.core.replay.judging import Outcome, verdict_of
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill, Version
from skills_app.skills.editing import require_unarchived
from skills_app.skills.selectors import get_skill, get_version

# For this long after a replay, pages show its verdict and do not start another.
CURRENT_FOR = timedelta(hours=1)


class ReplayPlan(Strict):
    version: int


def create_replay(actor: Actor, name: str, data: Mapping[str, Any]) -> Replay:
    """Store a replay for `running.work_on` to run. If one of this version is running already, that one is returned."""
    require(actor, Verb.CHANGE, Thing.EVALUATION)
    plan = ReplayPlan.parse(data)
    with change(actor, Scope.SKILLS) as edit:
        skill = get_skill(actor, name)
        require(actor, Verb.TRY, skill)
        require_unarchived(skill)
        version = get_version(actor, skill, plan.version)
        if version == skill.live:
            raise Invalid.about("version", Text("This version is live. Choose another to compare with it."))
        edit.record("replay.start", skill=skill.name, after={"version": version.number})
        return open_replay(actor, version, skill.live)


def create_if_due(actor: Actor, skill: Skill, version: Version) -> Replay | None:
    """A new replay, if this version awaits release, has no current one, and the actor may start one.

    It changes nothing that callers get, so it is no `change`: opening a page leaves no audit record.
    """
    is_ahead = not skill.archived and (skill.live is None or version.number > skill.live.number)
    if not is_ahead or not may(actor, Verb.CHANGE, Thing.EVALUATION) or not may(actor, Verb.TRY, skill):
        return None
    with transaction.atomic():
        _wait_for_turn(version)
        latest = latest_replay(actor, skill, version)
        return None if latest and _is_current(latest) else open_replay(actor, version, skill.live)


@transaction.atomic
def open_replay(actor: Actor, version: Version, baseline: Version | None) -> Replay:
    """The running replay of these two versions, or else a new one. The caller has checked the actor's rights."""
    _wait_for_turn(version)
    if running := Replay.objects.filter(version=version, baseline=baseline, verdict="").first():
        return running
    replay = Replay.objects.create(skill=version.skill, version=version, baseline=baseline, author=actor.name)
    calls = sampling.choose(version, baseline)
    for call in calls:
        call.replay = replay
    ReplayedCall.objects.bulk_create(calls)
    conclude(replay)
    return replay


def conclude(replay: Replay) -> None:
    """Give the verdict, if every call has its outcome."""
    rows = list(replay.calls.values_list("outcome", "reason"))
    outcomes = Counter(outcome for outcome, _reason in rows)
    if outcomes[""]:
        return
    replay.counts = {"total": len(rows)} | {outcome.value: outcomes[outcome] for outcome in Outcome}
    replay.reasons = dict(Counter(reason for _outcome, reason in rows if reason).most_common())
    replay.verdict, replay.finished_at = verdict_of(replay.counts).value, timezone.now()
    replay.save(update_fields=["counts", "reasons", "verdict", "finished_at"])


def _is_current(replay: Replay) -> bool:
    if not replay.verdict:
        return True
    if not replay.counts["total"]:
        return not sampling.choose(replay.version, replay.baseline)
    return replay.created_at > timezone.now() - CURRENT_FOR


def _wait_for_turn(version: Version) -> None:
    """Lock the version until the transaction ends, so that two requests at once start one replay."""
    Version.objects.select_for_update(no_key=True).values("id").get(id=version.id)
