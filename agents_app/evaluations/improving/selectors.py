"""Reading improvements as an actor, and finding out whether one can start."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from agents_app.evaluations.selectors import Progress, cases_to_evaluate
from agents_app.models.improvements import Improvement
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, may, visible_to
from skills_app.connections.selectors import connection_names
from skills_app.core.errors import Conflict, NotFound
from skills_app.core.evaluations import improving
from skills_app.core.text import Text
from skills_app.models import Skill


@dataclass(frozen=True)
class Split:
    """The ids of the cases that an improvement would use."""

    studied: list[int]
    held_out: list[int]
    own_held_out: int

    @property
    def questions(self) -> int:
        """The most questions that the model will be asked, unless a worker dies."""
        return len(self.studied) + 1 + len(self.held_out) * (1 + improving.DRAFTS)


def split_cases(actor: Actor, skill: Skill) -> Split:
    rows = cases_to_evaluate(actor, skill).values_list("id", "message", "skill")
    cases = sorted(rows, key=lambda row: improving.stable_hash(row[1]))

    def pick(*, own: bool, held_out: bool) -> list[int]:
        ids = [
            case_id
            for case_id, message, expected in cases
            if (expected == skill.name) == own and improving.is_held_out(message) == held_out
        ]
        return ids[: improving.MAX_HELD_OUT if held_out else improving.MAX_STUDIED]

    own_held_out = pick(own=True, held_out=True)
    return Split(
        studied=pick(own=True, held_out=False) + pick(own=False, held_out=False),
        held_out=own_held_out + pick(own=False, held_out=True),
        own_held_out=len(own_held_out),
    )


def obstacle(actor: Actor, skill: Skill, split: Split) -> Conflict | None:
    """Why this skill cannot be improved now, if there is a reason."""
    if skill.archived:
        return Conflict(Text("{name} is archived.", name=skill.name), Text("Restore it first."))
    if skill.live is None:
        return Conflict(Text("There is no live version to improve on."), code="NO_LIVE_VERSION")
    if not connection_names(actor, "openai"):
        return Conflict(Text("No model is connected, so there is none to write drafts."), code="NO_MODEL")
    if split.own_held_out < improving.MIN_HELD_OUT:
        too_few = Text(
            "There are too few test cases. Drafts need {needed} of this skill's cases to be held out, and have "
            "{count}. About two cases in three are held out.",
            needed=improving.MIN_HELD_OUT,
            count=split.own_held_out,
        )
        return Conflict(too_few, code="TOO_FEW_CASES")
    if skill.improvements.filter(status=Improvement.RUNNING).exists():
        return Conflict(Text("This skill is already being improved."), code="ALREADY_RUNNING")
    return None


def get_improvement(actor: Actor, improvement_id: int) -> Improvement:
    improvement = find_improvements(actor).filter(id=improvement_id).first()
    if improvement is None:
        raise NotFound(Text("There is no such improvement."))
    return improvement


def find_improvements(actor: Actor, skill: str = "") -> QuerySet[Improvement]:
    """Newest first."""
    rows = visible_to(actor, Improvement.objects.select_related("skill", "baseline", "saved")).order_by("-id")
    return rows.filter(skill__name=skill) if skill else rows


def progress(actor: Actor, improvement: Improvement) -> Progress:
    cases = visible_to(actor, improvement.cases.all())
    return Progress(**cases.aggregate(done=Count("id", filter=Q(answers__isnull=False)), total=Count("id")))


def drafts(actor: Actor, improvement: Improvement) -> list[dict[str, Any]]:
    """Each draft with its score, once it has one. They were written from users' messages, so viewers get no text."""
    readable = may(actor, Verb.READ_PAYLOADS, improvement)
    scores = improvement.scores or []
    best = improving.winner(scores)
    return [
        (draft if readable else dict.fromkeys(draft))
        | {
            "score": scores[index] if scores else None,
            "standing": improving.standing(scores[index]) if scores else None,
            "winner": index == best,
        }
        for index, draft in enumerate(improvement.drafts or [])
    ]


def error(actor: Actor, improvement: Improvement) -> str:
    """A provider's error may quote a user's message, so viewers get none."""
    return improvement.error if may(actor, Verb.READ_PAYLOADS, improvement) else ""
