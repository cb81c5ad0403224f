"""Starting, cancelling and concluding evaluations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.models import Agent
from agents_app.models.evaluations import Evaluation, TestCase, Trial
from agents_app.releases.publishing import rollout_of
from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import Conflict, Invalid, NotFound
from skills_app.core.evaluations import scoring
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection, Skill, Version
from skills_app.models.skills import EVERYONE
from skills_app.skills.selectors import get_skill, get_version

SKIPPED = "skipped"


class EvaluationPlan(Strict):
    version: int | None = Field(None, description="By default the newest.")
    connection: str | None = Field(
        None, description='A model connection, or "" for routing alone. By default the one last used, or an agent\'s.'
    )
    model: str = Field("", max_length=200)


@dataclass(frozen=True)
class Progress:
    done: int
    total: int


def get_evaluation(evaluation_id: int) -> Evaluation:
    evaluation = evaluations().filter(id=evaluation_id).first()
    if evaluation is None:
        raise NotFound(Text("There is no such evaluation."))
    return evaluation


def evaluations() -> QuerySet[Evaluation]:
    return Evaluation.objects.select_related("skill", "version", "baseline").order_by("-id")


def cases_for(skill: Skill) -> QuerySet[TestCase]:
    """Its own, and every other case of the agents that have it: those are the ones that it could steal."""
    if EVERYONE in skill.allowlist:
        return TestCase.objects.all()
    testers = TestCase.objects.filter(skill=skill.name).values("agent")
    return TestCase.objects.filter(Q(agent__in=skill.allowlist) | Q(agent__in=testers))


def default_model(skill: Skill) -> tuple[str, str]:
    """The connection and model last used for this skill, else those of one of its agents, else any last used."""
    connections = set(Connection.objects.filter(kind="openai").values_list("name", flat=True))
    used = Evaluation.objects.filter(connection__in=connections).order_by("-id").values_list("connection", "model")
    agents = Agent.objects.filter(name__in=cases_for(skill).values("agent")).order_by("id")
    chats = ((agent.settings.connection, agent.settings.model) for agent in agents)
    usable = (chat for chat in chats if chat[0] in connections and chat[1])
    return used.filter(skill=skill).first() or next(usable, None) or used.first() or ("", "")


def create_evaluation(actor: Actor, name: str, data: Mapping[str, Any]) -> Evaluation:
    """An evaluation whose trials wait for `trials.run_next`. `data` has the fields of `EvaluationPlan`."""
    plan = EvaluationPlan.parse(data)
    skill = get_skill(actor, name)
    version = _newest(skill) if plan.version is None else get_version(actor, skill, plan.version)
    connection, model = _model(skill, plan)
    with change(actor, Scope.SKILLS) as edit:
        if not TestCase.objects.filter(skill=skill.name).exists():
            raise Conflict(
                Text("No test case expects {name}.", name=skill.name), Text("Add some first."), code="NO_TEST_CASES"
            )
        evaluation = Evaluation.objects.create(
            skill=skill,
            version=version,
            baseline=_baseline(skill, version),
            connection=connection,
            model=model,
            author=actor.name,
        )
        trials = (Trial.of(case, evaluation) for case in cases_for(skill).order_by("id"))
        Trial.objects.bulk_create(trials, batch_size=1000)
        edit.record("evaluation.start", skill=skill.name, after={"version": version.number, "model": model})
    return evaluation


def _newest(skill: Skill) -> Version:
    """Never one that was withdrawn, or it would fail every CI run until another is made."""
    rollout = rollout_of(skill)
    return skill.waiting or (rollout.version if rollout else skill.current)


def _baseline(skill: Skill, version: Version) -> Version | None:
    """The live version, or the one before if that is the one being judged."""
    return skill.live if version != skill.live else skill.versions.filter(number=version.number - 1).first()


def _model(skill: Skill, plan: EvaluationPlan) -> tuple[str, str]:
    if plan.connection == "":
        return "", ""
    usual, usual_model = default_model(skill)
    connection = storable(plan.connection or usual)
    model = storable(plan.model.strip()) or (usual_model if connection == usual else "")
    if model and not connection:
        raise Invalid.about("connection", Text("Say which connection serves this model."))
    if connection and not Connection.objects.filter(kind="openai", name=connection).exists():
        raise Invalid.about("connection", Text("No model connection is called {name}.", name=connection))
    if connection and not model:
        raise Invalid.about("model", Text("Name the model to ask."))
    return connection, model


def cancel(actor: Actor, evaluation_id: int) -> Evaluation:
    """Safe to repeat. Questions already put to the model are still answered."""
    with change(actor, Scope.SKILLS) as edit:
        evaluation = get_evaluation(evaluation_id)
        if _running(evaluation).update(status=Evaluation.CANCELLED, finished_at=timezone.now()):
            edit.record("evaluation.cancel", skill=evaluation.skill.name, target=f"#{evaluation.id}")
    return get_evaluation(evaluation_id)


def conclude(evaluation: Evaluation) -> None:
    """Give the verdict, if every trial has its outcome."""
    if evaluation.trials.filter(outcome="").exists():
        return
    pairs = [pair_of(trial) for trial in evaluation.trials.exclude(outcome=SKIPPED)]
    summary = scoring.summarize(evaluation.skill.name, pairs, is_new=evaluation.baseline is None)
    verdict = summary.pop("verdict")
    _running(evaluation).update(
        status=Evaluation.FINISHED, verdict=verdict, summary=summary, finished_at=timezone.now()
    )


def _running(evaluation: Evaluation) -> QuerySet[Evaluation]:
    return Evaluation.objects.filter(id=evaluation.id, status=Evaluation.RUNNING)


def pair_of(trial: Trial) -> scoring.Pair:
    baseline, candidate = (scoring.Answer(**(answer or {})) for answer in (trial.baseline, trial.candidate))
    return scoring.Pair(trial.expected, baseline, candidate)


def progress(evaluation: Evaluation) -> Progress:
    return Progress(**evaluation.trials.aggregate(done=Count("id", filter=~Q(outcome="")), total=Count("id")))


def reason(evaluation: Evaluation) -> str:
    return scoring.judge(evaluation.summary)[1] if evaluation.summary else ""


def scope(evaluation: Evaluation) -> str:
    """What the figures are worth."""
    if evaluation.connection:
        return Text(
            "Answers by {model} through {connection}.", model=evaluation.model, connection=evaluation.connection
        )
    return Text(
        "Routing alone was evaluated, with no model: a case is right when its skill ranks first. "
        "Arguments, and cases that expect no skill, were not checked."
    )


def chance(evaluation: Evaluation) -> str:
    summary = evaluation.summary
    if not summary or not summary["gained"] + summary["lost"]:
        return ""
    p_value = f"p = {summary['p_value']:.3f}" if summary["p_value"] >= 0.001 else "p < 0.001"
    if summary["beyond_chance"]:
        return Text("The difference exceeds chance (paired test, {p_value}).", p_value=p_value)
    return Text("The difference could be chance (paired test, {p_value}).", p_value=p_value)
