"""Starting, cancelling and concluding improvements."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.evaluations.improving import selectors
from agents_app.evaluations.improving.drafting import reworded
from agents_app.evaluations.runs import chosen_model
from agents_app.models.improvements import Improvement, ImprovementCase
from skills_app.accounts.actor import Actor
from skills_app.accounts.lookup import user_as_of
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import Invalid
from skills_app.core.evaluations import improving, scoring
from skills_app.core.evaluations.improving import Outcome, Standing
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.skills.drafts import Draft
from skills_app.skills.editing import add_version, skill_to_change, skill_to_release


class ImprovementPlan(Strict):
    connection: str = Field("", description="A model connection. By default, the one that an evaluation would use.")
    model: str = Field("", max_length=200)


def create_improvement(actor: Actor, name: str, data: Mapping[str, Any]) -> Improvement:
    """Store an improvement and its cases, for `steps.run_next` to run. `data` has the fields of `ImprovementPlan`."""
    require(actor, Verb.CHANGE, Thing.EVALUATION)
    plan = ImprovementPlan.parse(data)
    with change(actor, Scope.SKILLS) as edit:
        skill = skill_to_change(edit, name)
        require(actor, Verb.TRY, skill)
        split = selectors.split_cases(actor, skill)
        if refusal := selectors.obstacle(actor, skill, split):
            raise refusal
        connection, model = chosen_model(actor, skill, plan.connection or None, plan.model)
        if not connection:
            raise Invalid.about("connection", Text("Name the model to ask."))
        improvement = Improvement.objects.create(
            skill=skill,
            baseline=skill.current,
            connection=connection,
            model=model,
            author=actor.name,
            author_limits=actor.limits,
        )
        ImprovementCase.objects.bulk_create(
            ImprovementCase(improvement=improvement, case_id=case_id, held_out=held_out)
            for held_out, ids in ((False, split.studied), (True, split.held_out))
            for case_id in ids
        )
        edit.record("improvement.start", skill=skill.name, after={"version": skill.current.number, "model": model})
    return improvement


def cancel(actor: Actor, improvement_id: int) -> Improvement:
    """Safe to repeat. Nothing is saved afterwards."""
    with change(actor, Scope.SKILLS) as edit:
        improvement = selectors.get_improvement(actor, improvement_id)
        require(actor, Verb.CHANGE, improvement)
        if end(improvement, status=Improvement.CANCELLED):
            edit.record("improvement.cancel", skill=improvement.skill.name, target=f"#{improvement.id}")
    return selectors.get_improvement(actor, improvement_id)


def if_running(improvement: Improvement) -> QuerySet[Improvement]:
    """Its row, for an update that must not happen once it has ended."""
    return Improvement.objects.filter(id=improvement.id, status=Improvement.RUNNING)


@transaction.atomic
def end(improvement: Improvement, status: str = Improvement.FINISHED, **fields: Any) -> bool:
    """False if it had already ended. The answers hold users' values and are no longer needed, so they are deleted."""
    ended = if_running(improvement).update(status=status, finished_at=timezone.now(), **fields)
    improvement.cases.all().delete()
    return bool(ended)


def conclude(improvement: Improvement, drafts: list[dict[str, Any]]) -> None:
    """Score the drafts on the held-out cases, and save the winner if there is one."""
    rows = improvement.cases.filter(held_out=True).select_related("case")
    answered = [(row.case.skill, [scoring.Answer(**each) for each in row.answers]) for row in rows if row.answers]
    scores = [
        scoring.summarize(
            improvement.skill.name,
            [scoring.AnswerPair(expected, answers[0], answers[number]) for expected, answers in answered],
            is_new=False,
        )
        for number in range(1, len(drafts) + 1)
    ]
    if_running(improvement).update(scores=scores)
    if (best := improving.winner(scores)) is not None:
        _save(improvement, drafts[best], scores[best])
    elif all(improving.standing(score) is Standing.UNANSWERED for score in scores):
        errors = (answer.error for _expected, answers in answered for answer in answers)
        end(improvement, outcome=Outcome.MODEL_FAILED, error=next(filter(None, errors)))
    else:
        end(improvement, outcome=Outcome.NO_WINNER)


def _save(improvement: Improvement, draft: dict[str, Any], score: dict[str, Any]) -> None:
    """Save the draft in the name of whoever started the improvement, with the rights that they have now."""
    author = Actor.of(user_as_of(improvement.author, improvement.created_at)).limited_to(**improvement.author_limits)
    baseline = improvement.baseline
    with change(author, Scope.SKILLS) as edit:
        skill = skill_to_release(edit, improvement.skill.name, None)
        if skill.live != baseline:
            end(improvement, outcome=Outcome.LIVE_CHANGED)
        elif end(improvement, outcome=Outcome.SAVED):
            note = f"Drafted by {improvement.model}. Held-out cases: {score['gained']} gained, {score['lost']} lost."
            version = add_version(edit, skill, Draft(reworded(baseline.definition, draft), "", note, baseline.bundle))
            Improvement.objects.filter(id=improvement.id).update(saved=version)
