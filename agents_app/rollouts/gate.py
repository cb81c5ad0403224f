"""A skill may require a passing evaluation before a version is rolled out or published."""

from agents_app.models.evaluations import Evaluation
from skills_app.changes import Change
from skills_app.core.errors import Conflict, Forbidden
from skills_app.core.text import Text
from skills_app.models import Skill, User, Version
from skills_app.models.people import Role


def deciding_evaluation(skill: Skill, version: Version) -> Evaluation | None:
    """The last finished one against today's live version.

    One with a model outranks any of routing alone, which could otherwise clear a failure that it cannot see.
    """
    finished = skill.evaluations.filter(version=version, baseline=skill.live, status=Evaluation.FINISHED)
    return finished.exclude(connection="").order_by("id").last() or finished.order_by("id").last()


def is_closed(skill: Skill, version: Version) -> bool:
    if not skill.require_evaluation or version == skill.live:
        return False
    evaluation = deciding_evaluation(skill, version)
    return evaluation is None or evaluation.verdict != "passed"


def pass_gate(edit: Change, skill: Skill, version: Version, override: str) -> bool:
    """Refuse the release, or say whether it took an override. `override` is an admin's reason."""
    if not is_closed(skill, version):
        return False
    if not override.strip():
        raise Conflict(
            Text("{name} v{number} has not passed an evaluation.", name=skill.name, number=version.number),
            Text("Evaluate it against the live version, or have an admin override the gate with a reason."),
            code="EVALUATION_REQUIRED",
        )
    require_admin(edit)
    edit.record("gate.override", skill=skill.name, after={"version": version.number, "reason": override.strip()})
    return True


def require_admin(edit: Change) -> None:
    if not User.objects.filter(username=edit.actor, role=Role.ADMIN, is_active=True).exists():
        raise Forbidden(Text("Only an admin can override or remove the evaluation gate."))
