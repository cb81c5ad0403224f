"""Running an improvement: study some cases with the live version, draft, test on the held-out cases, and conclude.

One worker at a time runs one step and stores its result, so a worker's death loses one step at most.
"""

import asyncio
import logging
from dataclasses import asdict
from typing import Any

from django.db import DatabaseError
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agents_app.evaluations import trials
from agents_app.evaluations.asking import TIMEOUT_S, Question, ask_model
from agents_app.evaluations.improving import drafting, evidence, runs
from agents_app.evaluations.lookup import model_connection
from agents_app.models import Trial
from agents_app.models.improvements import Improvement, ImprovementCase
from agents_app.snapshot.tools import Tool
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.errors import Refusal
from skills_app.core.evaluations.improving import MAX_QUESTIONS, Outcome
from skills_app.core.evaluations.scoring import Answer
from skills_app.executors.base import Failure

logger = logging.getLogger(__name__)


def unclaimed() -> QuerySet[Improvement]:
    """The running improvements that no living worker is busy with."""
    lapsed = Q(claimed_at__lt=timezone.now() - trials.CLAIM_LIFETIME)
    return Improvement.objects.filter(Q(claimed_at=None) | lapsed, status=Improvement.RUNNING)


def run_next(improvement_id: int) -> bool:
    """Run one step, and say whether there was one. Many workers may call this at once."""
    now = timezone.now()
    if not unclaimed().filter(id=improvement_id).update(claimed_at=now):
        return False
    improvement = Improvement.objects.select_related("skill", "baseline").get(id=improvement_id)
    try:
        _step(improvement)
    except DatabaseError:
        raise
    except Refusal as refusal:
        runs.end(improvement, outcome=Outcome.FAILED, error=refusal.message)
    except Exception as error:  # A fault must not leave it running for ever.
        logger.exception("Improvement %s failed", improvement_id)
        runs.end(improvement, outcome=Outcome.FAILED, error=type(error).__name__)
    Improvement.objects.filter(id=improvement_id, claimed_at=now).update(claimed_at=None)
    return True


def _step(improvement: Improvement) -> None:
    pending = improvement.cases.filter(held_out=bool(improvement.drafts), answers__isnull=True).select_related("case")
    if batch := list(pending.order_by("id")[: trials.LANES]):
        _ask(improvement, batch)
    elif improvement.drafts:
        runs.conclude(improvement, improvement.drafts)
    else:
        _draft(improvement)


def _ask(improvement: Improvement, batch: list[ImprovementCase]) -> None:
    name, live = improvement.skill.name, Tool.of(improvement.baseline)
    versions = [live, *(Tool(drafting.reworded(live.definition, draft)) for draft in improvement.drafts or [])]
    posed = {}
    for row in batch:
        trial = Trial.of(row.case)
        if question := trials.pose(trial, name, trials.lists_with(trial, name, versions), improvement.model):
            posed[row.id] = question
    if not _count_questions(improvement, len(posed) * len(versions)):
        return
    answers = asyncio.run(_ask_together(model_connection(improvement.skill, improvement.connection), posed))
    for row in batch:
        ImprovementCase.objects.filter(id=row.id).update(answers=[asdict(each) for each in answers.get(row.id, [])])


async def _ask_together(
    connection: UnsealedConnection, posed: dict[int, tuple[Question, list[list[Tool]]]]
) -> dict[int, list[Answer]]:
    answers = await asyncio.gather(*(ask_model(connection, *each) for each in posed.values()))
    return dict(zip(posed, answers, strict=True))


def _draft(improvement: Improvement) -> None:
    shown = evidence.gather(improvement)
    studied = [row.answers[0] for row in improvement.cases.filter(held_out=False) if row.answers]
    counts = {
        "studied": sum(not answer["error"] for answer in studied),
        "failed": len(shown["failed_cases"]),
        "wrong_arguments": list(shown["wrong_arguments"]),
    }
    runs.if_running(improvement).update(evidence=counts)
    if shown["failed_cases"] or shown["wrong_arguments"]:
        _write_drafts(improvement, shown)
    elif error := next((answer["error"] for answer in studied if answer["error"]), ""):
        runs.end(improvement, outcome=Outcome.MODEL_FAILED, error=error)
    else:
        runs.end(improvement, outcome=Outcome.NOTHING_TO_FIX)


def _write_drafts(improvement: Improvement, shown: dict[str, Any]) -> None:
    if not _count_questions(improvement, 1):
        return
    connection = model_connection(improvement.skill, improvement.connection)
    try:
        answer = asyncio.run(drafting.ask_for_drafts(connection, improvement.model, improvement.skill.name, shown))
    except Failure as failure:
        runs.end(improvement, outcome=Outcome.MODEL_FAILED, error=failure.summary)
    except TimeoutError:
        runs.end(improvement, outcome=Outcome.MODEL_FAILED, error=f"The model did not answer within {TIMEOUT_S} s.")
    else:
        if drafts := drafting.usable_drafts(answer, improvement.baseline.definition, shown):
            runs.if_running(improvement).filter(drafts__isnull=True).update(drafts=drafts)
        else:
            runs.end(improvement, outcome=Outcome.NO_DRAFTS)


def _count_questions(improvement: Improvement, questions: int) -> bool:
    """Count questions that are about to be asked. If that would pass the cap, end the improvement instead."""
    affordable = runs.if_running(improvement).filter(questions__lte=MAX_QUESTIONS - questions)
    if affordable.update(questions=F("questions") + questions):
        return True
    runs.end(improvement, outcome=Outcome.OUT_OF_QUESTIONS)
    return False
