"""Reads rollouts, release history and the state of the gate, on behalf of an actor."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, QuerySet

from agents_app.models import Call, Rollout
from agents_app.models.evaluations import Evaluation
from agents_app.releases import comparison, gate, outcomes, preview, ramp
from agents_app.releases.publishing import PUBLISH, ROLLBACK
from agents_app.releases.rollouts import RolloutPlan, rollout_of
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.core import formats
from skills_app.core.text import Text
from skills_app.models import AuditRecord, Skill, Version
from skills_app.notifications.events import GUARD_ROLLBACK, PUBLISH_ROLLBACK
from skills_app.skills.references import broken_workflows
from skills_app.skills.selectors import list_versions, waiting_version

_RELEASE_ACTIONS = ("rollout.set", "rollout.end", GUARD_ROLLBACK, PUBLISH, ROLLBACK, PUBLISH_ROLLBACK, "gate.override")


@dataclass(frozen=True)
class GateState:
    closed: bool
    evaluation: Evaluation | None
    """The evaluation that the gate goes by, if there is one."""
    needs_model: bool
    """That evaluation only tested routing, and a model is connected, so it cannot open the gate."""


def get_rollout(actor: Actor, skill: Skill) -> Rollout | None:
    policy.require(actor, Verb.READ, skill)
    return rollout_of(skill)


def version_to_review(actor: Actor, skill: Skill) -> Version:
    """The version that waits for release, else the candidate, else the current one."""
    rollout = get_rollout(actor, skill)
    return waiting_version(actor, skill) or (rollout.version if rollout else skill.current)


def version_to_roll_out(actor: Actor, skill: Skill, number: int) -> Version | None:
    """The version with this number unless it is live, else the candidate, else the one that waits for release."""
    rollout = get_rollout(actor, skill)
    asked = releasable_versions(actor, skill).filter(number=number).first()
    return asked or (rollout.version if rollout else waiting_version(actor, skill))


def releasable_versions(actor: Actor, skill: Skill) -> QuerySet[Version]:
    """Every version but the live one, newest first."""
    return list_versions(actor, skill).exclude(id=skill.live_id or 0)


def releasable_version_labels(actor: Actor, skill: Skill) -> list[tuple[int, str, str]]:
    """The number, label and note of each of `releasable_versions`."""
    return list(releasable_versions(actor, skill).values_list("number", "label", "note"))


def release_marker(actor: Actor, skill: Skill) -> str:
    """A text that changes whenever a version goes live, or a rollout starts or ends.

    A form sends it back to show that it is not out of date. The skill's revision would not do, since each step of the
    ramp changes that too.
    """
    latest = list_versions(actor, skill).aggregate(retired=Max("retired_at"), tried=Max("tried_at"))
    return f"{skill.live_id} {rollout_of(skill) is None} {latest['retired']} {latest['tried']}"


def release_history(actor: Actor, skill: Skill, limit: int) -> list[AuditRecord]:
    """The skill's latest publishes, rollouts, rollbacks and overrides, newest first."""
    records = AuditRecord.objects.filter(skill=skill.name, action__in=_RELEASE_ACTIONS)
    return list(policy.visible_to(actor, records).order_by("-id")[:limit])


def release_warnings(actor: Actor, version: Version) -> list[Text]:
    """What its author should know before a version is released."""
    policy.require(actor, Verb.READ, version)
    warnings = [
        Text("This would break the workflow {name}: {cause}", name=name, cause=cause)
        for name, causes in broken_workflows(version.definition, version.skill.team_id).items()
        for cause in causes
    ]
    executor = version.definition.executor
    if executor.type == "http" and executor.method in ("PUT", "PATCH", "DELETE") and not version.definition.is_action:
        warnings.append(Text("It sends {method} but is not an action, so it may be retried.", method=executor.method))
    return [*warnings, *formats.losses(version.definition)]


def gate_state(actor: Actor, skill: Skill, version: Version) -> GateState:
    policy.require(actor, Verb.READ, skill)
    evaluation = gate.deciding_evaluation(skill, version)
    needs_model = evaluation is not None and not gate.is_sufficient(evaluation)
    return GateState(gate.is_closed(skill, version), evaluation, needs_model)


def compare_versions(actor: Actor, rollout: Rollout) -> comparison.Comparison:
    policy.require(actor, Verb.READ, rollout)
    return comparison.compare(rollout, _calls(actor), actor.name)


def ramp_progress(actor: Actor, rollout: Rollout) -> ramp.Progress | None:
    policy.require(actor, Verb.READ, rollout)
    return ramp.progress(rollout)


def preview_rollout(actor: Actor, skill: Skill, plan: RolloutPlan) -> preview.Preview:
    """Only for an actor who could make the change."""
    policy.require(actor, Verb.CHANGE, skill)
    return preview.preview(skill, plan, _calls(actor))


def typical_harm(actor: Actor, skill: Skill, number: int, until: datetime) -> Call | None:
    policy.require(actor, Verb.READ, skill)
    return outcomes.typical_harm(_calls(actor), skill.name, number, until)


def _calls(actor: Actor) -> QuerySet[Call]:
    return policy.visible_to(actor, Call.objects.all())
