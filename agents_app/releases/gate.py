"""A skill may require a passing evaluation before callers get a version. Every way of giving them one asks here."""

from agents_app.models import Rollout
from agents_app.models.evaluations import Evaluation
from skills_app.accounts.policy import Verb, require
from skills_app.changes.transaction import Change
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.models import Connection, Skill, Version


class Closed(Conflict):
    code = "EVALUATION_REQUIRED"


def is_closed(skill: Skill, version: Version) -> bool:
    if not skill.require_evaluation or version == skill.live or is_rollback(skill, version):
        return False
    evaluation = deciding_evaluation(skill, version)
    return evaluation is None or evaluation.verdict != "passed" or not counts(evaluation)


def is_rollback(skill: Skill, version: Version) -> bool:
    """Whether it comes before the live version, and was once live itself."""
    return skill.live is not None and version.number < skill.live.number and version.retired_at is not None


def deciding_evaluation(skill: Skill, version: Version) -> Evaluation | None:
    """The last finished one against today's live version.

    One with a model outranks any of routing alone, which could otherwise clear a failure that it cannot see.
    """
    finished = skill.evaluations.filter(version=version, baseline=skill.live, status=Evaluation.FINISHED)
    return finished.exclude(connection="").order_by("id").last() or finished.order_by("id").last()


def counts(evaluation: Evaluation) -> bool:
    """Routing alone can open the gate only in a store that has no model to ask."""
    return bool(evaluation.connection) or not Connection.objects.filter(kind="openai").exists()


def holds(rollout: Rollout) -> bool:
    """Whether the rollout may reach no more callers than it does."""
    return not rollout.overridden and is_closed(rollout.skill, rollout.version)


def bars(skill_name: str, number: int) -> bool:
    """Whether a version may not even be run by its number, as the playground does."""
    never_live = Version.objects.filter(skill__name=storable(skill_name), number=number, retired_at=None)
    version = never_live.select_related("skill").first()
    if version is None or not is_closed(version.skill, version):
        return False
    return not Rollout.objects.filter(version=version).exists()


def pass_gate(edit: Change, skill: Skill, version: Version, override: str) -> bool:
    """Refuse the release, or say whether it took an override. `override` is an admin's reason."""
    if not is_closed(skill, version):
        return False
    if not override.strip():
        evaluation = deciding_evaluation(skill, version)
        advice = Text("Evaluate it against the live version, or have an admin override the gate with a reason.")
        if evaluation and not counts(evaluation):
            advice = Text("A model is connected, so routing alone does not open the gate. Evaluate it with a model.")
        raise Closed(
            Text("{name} v{number} has not passed an evaluation.", name=skill.name, number=version.number), advice
        )
    require(edit.actor, Verb.OVERRIDE_GATE, skill)
    edit.record("gate.override", skill=skill.name, after={"version": version.number, "reason": override.strip()})
    return True
