"""The evaluation gate: a skill may require a passing evaluation before any caller gets a new version.

Publishing, rollouts, the ramp and the playground all ask this module.
"""

from typing import Annotated

from pydantic import Field

from agents_app.models import Rollout
from agents_app.models.evaluations import Evaluation
from skills_app.accounts.policy import Verb, require
from skills_app.changes.transaction import Change
from skills_app.core.errors import Conflict
from skills_app.core.replay.judging import Verdict
from skills_app.core.text import Text
from skills_app.models import Connection, Skill, Version

Override = Annotated[str, Field(max_length=2000, description="An admin's reason for passing the evaluation gate.")]


class Closed(Conflict):
    code = "EVALUATION_REQUIRED"


def is_closed(skill: Skill, version: Version) -> bool:
    if not skill.require_evaluation or version == skill.live or is_rollback(skill, version):
        return False
    evaluation = deciding_evaluation(skill, version)
    passed = evaluation is not None and evaluation.verdict == "passed" and is_sufficient(evaluation)
    return not passed or is_broken(skill, version)


def is_broken(skill: Skill, version: Version) -> bool:
    """Whether its latest replay against the live version broke calls. Replays that compared nothing are ignored."""
    replays = skill.replays.filter(version=version, baseline=skill.live)
    latest = replays.exclude(verdict__in=["", Verdict.NOTHING_TO_REPLAY]).order_by("id").last()
    return latest is not None and latest.verdict == Verdict.BROKEN


def is_rollback(skill: Skill, version: Version) -> bool:
    """Whether the version comes before the live version, and was once live itself."""
    return skill.live is not None and version.number < skill.live.number and version.retired_at is not None


def deciding_evaluation(skill: Skill, version: Version) -> Evaluation | None:
    """The latest finished evaluation of this version against the version that is live now.

    An evaluation that asked a model is preferred to any that only tested routing. Otherwise a later routing test could
    open the gate for a version that the model had failed.
    """
    finished = skill.evaluations.filter(version=version, baseline=skill.live, status=Evaluation.FINISHED)
    return finished.exclude(connection="").order_by("id").last() or finished.order_by("id").last()


def is_sufficient(evaluation: Evaluation) -> bool:
    """Whether passing it would open the gate. Testing routing alone is enough only if no model is connected."""
    models = Connection.objects.filter(kind="openai", team=evaluation.skill.team_id)
    return bool(evaluation.connection) or not models.exists()


def blocks_widening(rollout: Rollout) -> bool:
    """Whether the gate stops this rollout from reaching more callers."""
    return not rollout.overridden and is_closed(rollout.skill, rollout.version)


def blocks_running(skill_name: str, number: int) -> bool:
    """Whether the gate stops a caller, such as the playground, from running this version by its number."""
    never_live = Version.objects.filter(skill__name=skill_name, number=number, retired_at=None)
    version = never_live.select_related("skill").first()
    if version is None or not is_closed(version.skill, version):
        return False
    return not Rollout.objects.filter(version=version).exists()


def pass_gate(edit: Change, skill: Skill, version: Version, override: str) -> bool:
    """Raises `Closed` unless the gate is open or an admin gives a reason in `override`. True if it was overridden."""
    if not is_closed(skill, version):
        return False
    if not override.strip():
        evaluation = deciding_evaluation(skill, version)
        advice = Text("Evaluate it against the live version, or have an admin override the gate with a reason.")
        if evaluation and not is_sufficient(evaluation):
            advice = Text("A model is connected, so routing alone does not open the gate. Evaluate it with a model.")
        if is_broken(skill, version):
            raise Closed(
                Text("{name} v{number} broke calls in its replay.", name=skill.name, number=version.number),
                Text("Fix it and evaluate it again, or have an admin override the gate with a reason."),
            )
        raise Closed(
            Text("{name} v{number} has not passed an evaluation.", name=skill.name, number=version.number), advice
        )
    require(edit.actor, Verb.OVERRIDE_GATE, skill)
    edit.record("gate.override", skill=skill.name, after={"version": version.number, "reason": override.strip()})
    return True
