"""Running a trial: one test case, answered with each of two versions. The calls that the model makes never run."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import DatabaseError, transaction
from django.db.models import Q
from django.utils import timezone

from agents_app.evaluations import runs
from agents_app.evaluations.asking import Question, ask_model
from agents_app.evaluations.lookup import model_connection
from agents_app.models.evaluations import Evaluation, Trial
from agents_app.routing import selection
from agents_app.snapshot.loader import load_snapshot
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Refusal
from skills_app.core.evaluations.scoring import Answer, AnswerPair

# How many trials of one evaluation run at once. Few, to spare the provider's rate limit and leave workers free.
LANES = 4
# Longer than a model may take to answer. After it, the worker is presumed dead and another may run the trial.
CLAIM_LIFETIME = timedelta(seconds=240)

logger = logging.getLogger(__name__)
_snapshot = Snapshot()


def run_next(evaluation_id: int) -> bool:
    """Run one pending trial, and say whether there was one. Many workers may call this at once."""
    running = Evaluation.objects.filter(id=evaluation_id, status=Evaluation.RUNNING)
    evaluation = running.select_related("skill", "version", "baseline").first()
    if evaluation is None:
        return False
    if trial := _claim(evaluation):
        Trial.objects.filter(id=trial.id, outcome="").update(**_result(evaluation, trial))
    runs.conclude(evaluation)
    return trial is not None


def _claim(evaluation: Evaluation) -> Trial | None:
    now = timezone.now()
    free = evaluation.trials.filter(Q(claimed_at=None) | Q(claimed_at__lt=now - CLAIM_LIFETIME), outcome="")
    with transaction.atomic():
        trial = free.select_for_update(skip_locked=True).order_by("id").first()
        if trial:
            free.filter(id=trial.id).update(claimed_at=now)
    return trial


def _result(evaluation: Evaluation, trial: Trial) -> dict[str, Any]:
    try:
        answers = _answers(evaluation, trial)
    except DatabaseError:
        Trial.objects.filter(id=trial.id).update(claimed_at=None)
        raise
    except Refusal as refusal:
        answers = [Answer(error=refusal.message)] * 2
    except Exception as error:  # One odd case must not leave the evaluation running for ever.
        logger.exception("Trial %s failed", trial.id)
        answers = [Answer(error=type(error).__name__)] * 2
    if not answers:
        return {"outcome": runs.SKIPPED}
    pair = AnswerPair(trial.expected, *answers)
    outcome = pair.outcome(evaluation.skill.name)
    return {"outcome": outcome, "baseline": asdict(pair.baseline), "candidate": asdict(pair.candidate)}


def _answers(evaluation: Evaluation, trial: Trial) -> list[Answer]:
    """The baseline's answer and the candidate's, or an empty list if this skill has no bearing on the case."""
    name = evaluation.skill.name
    versions = [Tool.of(version) if version else None for version in (evaluation.baseline, evaluation.version)]
    sides = lists_with(trial, name, versions)
    if not evaluation.connection:
        return [_first_ranked(tools, trial.message) for tools in sides] if trial.expected else []
    if posed := pose(trial, name, sides, evaluation.model):
        return asyncio.run(ask_model(model_connection(evaluation.skill, evaluation.connection), *posed))
    return []


def lists_with(trial: Trial, name: str, versions: Sequence[Tool | None]) -> list[list[Tool]]:
    """All the skills of the trial's agent, once with each version of the named skill. None leaves it out."""
    others = [tool for tool in _current_snapshot().offered(Caller(trial.agent, trial.user)) if tool.name != name]
    return [sorted([*others, version], key=lambda tool: tool.name) if version else others for version in versions]


def pose(trial: Trial, name: str, sides: list[list[Tool]], model: str) -> tuple[Question, list[list[Tool]]] | None:
    """The question, and what routing selects from each list. None if the named skill has no bearing on the case."""
    snapshot = _current_snapshot()
    settings = snapshot.agents[trial.agent]
    limit = settings.skill_limit
    offers = [selection.select_from(snapshot, tools, trial.message, limit, trial.agent).tools for tools in sides]
    if trial.expected != name and not any(tool.name == name for tools in offers for tool in tools):
        return None
    return Question(name, trial.message, trial.expected, trial.expected_arguments, model, settings), offers


def _current_snapshot() -> Snapshot:
    global _snapshot  # Kept, so that each trial reads only what has changed since the last.
    _snapshot = load_snapshot(_snapshot)
    return _snapshot


def _first_ranked(tools: list[Tool], message: str) -> Answer:
    return Answer(next((tool.name for tool in selection.rank_tools(tools, message)), ""))
