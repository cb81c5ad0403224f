"""Starting, cancelling and concluding evaluations."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.evaluations.lookup import cases_of_team
from agents_app.evaluations.replay.starting import open_replay
from agents_app.evaluations.selectors import cases_to_evaluate, default_model, get_evaluation
from agents_app.models import Replay
from agents_app.models.evaluations import Evaluation, Trial
from agents_app.pipeline.access import runs_alike
from agents_app.releases.rollouts import rollout_of
from agents_app.snapshot.tools import Tool
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.evaluations import scoring
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection, Skill, Version
from skills_app.skills.selectors import get_skill, get_version

SKIPPED = "skipped"


class EvaluationPlan(Strict):
    version: int | None = Field(None, description="By default the newest.")
    connection: str | None = Field(
        None, description='A model connection, or "" for routing alone. By default the one last used, or an agent\'s.'
    )
    model: str = Field("", max_length=200)


def create_evaluation(actor: Actor, name: str, data: Mapping[str, Any]) -> Evaluation:
    """Store an evaluation with its trials and its replay, to be run. `data` has the fields of `EvaluationPlan`."""
    require(actor, Verb.CHANGE, Thing.EVALUATION)
    plan = EvaluationPlan.parse(data)
    skill = get_skill(actor, name)
    require(actor, Verb.TRY, skill)
    version = _newest(skill) if plan.version is None else get_version(actor, skill, plan.version)
    connection, model = chosen_model(actor, skill, plan.connection, plan.model)
    with change(actor, Scope.SKILLS) as edit:
        if not cases_of_team(skill.team_id).filter(skill=skill.name).exists():
            raise Conflict(
                Text("No test case expects {name}.", name=skill.name), Text("Add some first."), code="NO_TEST_CASES"
            )
        baseline = _baseline(skill, version)
        evaluation = Evaluation.objects.create(
            skill=skill,
            version=version,
            baseline=baseline,
            replay=open_replay(actor, version, baseline) if _may_run_differently(version, baseline) else None,
            connection=connection,
            model=model,
            author=actor.name,
        )
        trials = (Trial.of(case, evaluation) for case in cases_to_evaluate(actor, skill))
        Trial.objects.bulk_create(trials, batch_size=1000)
        edit.record("evaluation.start", skill=skill.name, after={"version": version.number, "model": model})
    return evaluation


def _newest(skill: Skill) -> Version:
    """The newest version that has not been withdrawn. Evaluating a withdrawn one would keep failing CI."""
    rollout = rollout_of(skill)
    return skill.waiting or (rollout.version if rollout else skill.current)


def _baseline(skill: Skill, version: Version) -> Version | None:
    """What to compare with: the live version, or the version before it if the live one is being evaluated."""
    return skill.live if version != skill.live else skill.versions.filter(number=version.number - 1).first()


def _may_run_differently(version: Version, baseline: Version | None) -> bool:
    """A version that changes only the wording cannot break a call, so its evaluation runs none."""
    return baseline is None or not runs_alike(Tool.of(version), Tool.of(baseline))


def chosen_model(actor: Actor, skill: Skill, connection: str | None, model: str) -> tuple[str, str]:
    """The connection and model to ask, with the defaults filled in. Both are empty for routing alone."""
    if connection == "":
        return "", ""
    usual, usual_model = default_model(actor, skill)
    connection = connection or usual
    model = model.strip() or (usual_model if connection == usual else "")
    if model and not connection:
        raise Invalid.about("connection", Text("Say which connection serves this model."))
    if connection and not Connection.objects.filter(kind="openai", name=connection, team=skill.team_id).exists():
        raise Invalid.about("connection", Text("No model connection is called {name}.", name=connection))
    if connection and not model:
        raise Invalid.about("model", Text("Name the model to ask."))
    return connection, model


def cancel(actor: Actor, evaluation_id: int) -> Evaluation:
    """Safe to repeat. Questions already put to the model are still answered."""
    with change(actor, Scope.SKILLS) as edit:
        evaluation = get_evaluation(actor, evaluation_id)
        require(actor, Verb.CHANGE, evaluation)
        if _running(evaluation).update(status=Evaluation.CANCELLED, finished_at=timezone.now()):
            edit.record("evaluation.cancel", skill=evaluation.skill.name, target=f"#{evaluation.id}")
    return get_evaluation(actor, evaluation_id)


def conclude(evaluation: Evaluation) -> None:
    """Give the verdict, if every trial has its outcome and the replay has ended."""
    replay = Replay.objects.filter(evaluations=evaluation).first()
    if evaluation.trials.filter(outcome="").exists() or (replay and not replay.verdict):
        return
    pairs = [pair_of(trial) for trial in evaluation.trials.exclude(outcome=SKIPPED)]
    broken_calls = replay.counts["broken"] if replay else 0
    summary = scoring.summarize(evaluation.skill.name, pairs, evaluation.baseline is None, broken_calls)
    verdict = summary.pop("verdict")
    _running(evaluation).update(
        status=Evaluation.FINISHED, verdict=verdict, summary=summary, finished_at=timezone.now()
    )


def _running(evaluation: Evaluation) -> QuerySet[Evaluation]:
    return Evaluation.objects.filter(id=evaluation.id, status=Evaluation.RUNNING)


def pair_of(trial: Trial) -> scoring.AnswerPair:
    baseline, candidate = (scoring.Answer(**(answer or {})) for answer in (trial.baseline, trial.candidate))
    return scoring.AnswerPair(trial.expected, baseline, candidate)
