"""Runs a workflow's steps in order. Each step is a call of its own, logged under the workflow's."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from agents_app.pipeline import errors
from agents_app.pipeline.access import exact_tool
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.results import attachments
from agents_app.pipeline.values import CheckedCall, Outcome, Place, Progress, Scope, Stage
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.calls.conditions import step_applies
from skills_app.core.calls.vocabulary import REFUSED, CallError, Status
from skills_app.core.cel import EvaluationError
from skills_app.core.definition.fields import Definition, Step
from skills_app.core.definition.workflows import MAX_NESTING, inputs
from skills_app.core.errors import Unavailable
from skills_app.core.values import paths

logger = logging.getLogger(__name__)

_FILES_NOT_READ = "Any files of the earlier steps are left out, because they could not be read just now."

RunStep = Callable[[CallRequest, Place], Awaitable[Stage]]


class Paused(NamedTuple):
    """A workflow whose held step has just been decided, or that a runner has taken over at a step."""

    progress: Progress
    duration_ms: float
    """How long it had run before."""
    resume_step: Callable[[Place], Awaitable[Stage]]


class _Stop(Exception):
    """The workflow ends, or pauses, as this step's outcome says."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def _failed(message: str) -> _Stop:
    return _Stop(Outcome(Status.FAILED, CallError("EXECUTOR_ERROR", message, errors.TELL), fault=True))


class Workflow:
    def __init__(self, snapshot: Snapshot, call: CheckedCall, run_step: RunStep) -> None:
        self._snapshot, self._call, self._run_step = snapshot, call, run_step
        self._scope, self._masker = call.scope or Scope(), call.masker
        self._variables, self._index = dict(call.arguments or {}), 0
        self._held_step: str | None = None
        self._may_have_files = False
        self._started, self._earlier_ms = self._clock(), 0.0

    async def run(self, paused: Paused | None) -> Stage:
        """Run to the end, or to a step that is held or does not succeed."""
        self._earlier_ms = paused.duration_ms if paused else 0
        self._may_have_files = bool(paused)
        try:
            outcome = await self._steps(paused)
        except _Stop as stop:
            outcome = self._outcome_after_stop(stop.outcome)
        except Unavailable:
            outcome = self._outcome_after_stop(_failed("The step could not be logged, so it did not run.").outcome)
        except Exception:
            logger.exception("A workflow crashed", extra={"call_id": self._call.id})
            outcome = self._outcome_after_stop(Outcome(Status.FAILED, errors.CRASHED, fault=True))
        if self._may_have_files and not outcome.question and outcome.status is not Status.RUNNING:
            outcome = await self._with_all_files(outcome)
        # The outcome may be a step's, whose tokens are counted in its own row.
        return self._current_call(), structs.replace(outcome, duration_ms=self._duration_ms(), tokens=None)

    async def _with_all_files(self, outcome: Outcome) -> Outcome:
        """Add the earlier steps' files. They are read from the store, since those steps may have run before a pause."""
        try:
            stored = await attachments.files_of_steps(self._call.id)
        except Unavailable:
            return structs.replace(outcome, notes=[*outcome.notes, _FILES_NOT_READ])
        last = {(file.id, file.name, file.uri) for file in outcome.files}
        earlier = [file for file in stored if (file.id, file.name, file.uri) not in last]
        return structs.replace(outcome, files=earlier + outcome.files, is_large=True) if earlier else outcome

    async def _steps(self, paused: Paused | None) -> Outcome:
        definition, last = self._call.definition, None
        if paused:
            self._variables, self._index = dict(paused.progress.variables), paused.progress.index
        for index, step in enumerate(definition.steps[self._index :], self._index):
            self._index = index
            if paused and index == paused.progress.index:
                last = await self._record_step(step, *await paused.resume_step(self._place(self._current_call())))
            elif self._applies(step):
                last = await self._record_step(step, *await self._run(step))
        if last is None:
            return Outcome(Status.OK, shaped_by=definition)
        return structs.replace(last, shaped_by=_shape(definition, last), raw=None)

    def _clock(self) -> float:
        """Return the time in seconds, by a clock that stops while a step waits for its user's reply."""
        watcher = self._call.request.watcher
        return time.perf_counter() - (watcher.asked_s if watcher else 0)

    def _duration_ms(self) -> float:
        return self._earlier_ms + (self._clock() - self._started) * 1000

    def _place(self, call: CheckedCall) -> Place:
        return Place(call, self._index, self._variables, self._duration_ms())

    def _current_call(self) -> CheckedCall:
        time_left_s = self._call.time_left_s - (self._clock() - self._started)
        return structs.replace(self._call, scope=self._scope, masker=self._masker, time_left_s=time_left_s)

    def _applies(self, step: Step) -> bool:
        if not step.when:
            return True
        call = self._call
        try:
            return step_applies(step.when, call.definition, self._variables, call.arguments or {}, call.request.caller)
        except EvaluationError as error:
            raise _failed(f"Its condition could not be checked: {error}") from None

    async def _run(self, step: Step) -> Stage:
        call = self._current_call()
        if call.time_left_s <= 0:
            raise _Stop(Outcome(Status.FAILED, errors.timed_out(call.definition, uncertain=False), fault=True))
        number = self._scope.versions.get(step.skill)
        tool = await exact_tool(self._snapshot, step.skill, number) if number else None
        # A workflow like this cannot be saved, but publishing a new version of one of its steps can make it so.
        if tool and (tool.definition.client_run or call.depth > MAX_NESTING):
            raise _failed("It is client-run, or leads back to this workflow.")
        mapping = inputs(step, tool.definition) if tool else {}
        arguments = {parameter: self._variables[name] for parameter, name in mapping.items() if name in self._variables}
        request = structs.replace(
            call.request, skill=step.skill, arguments=arguments, id=None, message="", key=None, version=None
        )
        return await self._run_step(request, self._place(call))

    async def _record_step(self, step: Step, call: CheckedCall, outcome: Outcome) -> Outcome:
        """Put a step's result in the variables and note its hidden values. Stop the workflow if it did not succeed."""
        scope = self._scope = call.scope or self._scope
        self._masker = self._masker.also_hiding(call.masker.known.values)
        if outcome.status is not Status.OK:
            self._held_step = call.id
            raise _Stop(outcome)
        self._may_have_files |= bool(outcome.files)
        acted = [step.skill] if call.definition.is_action and not call.definition.steps else []
        self._scope = structs.replace(scope, succeeded=[*scope.succeeded, step.skill], acted=scope.acted + acted)
        knowing = self._masker.knowing
        self._masker = await asyncio.to_thread(knowing, outcome.value) if outcome.is_large else knowing(outcome.value)
        for path, variable in step.output_mapping.items():
            try:
                self._variables[variable] = paths.pick(outcome.value, path)
            except LookupError:
                # An optional field may be absent. A later step that needs it will say so.
                self._variables.pop(variable, None)
        return outcome

    def _outcome_after_stop(self, step: Outcome) -> Outcome:
        """The workflow's outcome, given that of the step where it stopped."""
        definition, acted, status, error = self._call.definition, self._scope.acted, step.status, step.error
        if status is Status.RUNNING:  # The step goes on in another process, and the rest of the workflow with it.
            return step
        assert error is not None
        if step.question:
            progress = Progress(self._variables, self._index, self._held_step)
            return Outcome(status, error, question=step.question, progress=progress)
        if error.code == "SKILL_TIMEOUT" and definition.fallback_message:
            error = replace(error, message=definition.fallback_message)
        error = errors.at_step(error, self._index, definition.steps[self._index].skill)
        if acted and status in REFUSED:
            status = Status.FAILED  # A refusal promises that nothing ran, but an earlier action did.
        error = errors.after_actions(error, acted, uncertain=status is Status.UNKNOWN)
        return Outcome(status, error, fault=step.fault, open_s=step.open_s, files=step.files)


def _shape(workflow: Definition, last: Outcome) -> Definition:
    """The last step's result keeps that step's fields, labels and limits, unless the workflow sets its own."""
    if last.shaped_by is None:
        return workflow
    own: dict[str, Any] = workflow.authored()
    fields = ("output_fields", "output_labels", "max_results", "max_chars")
    return last.shaped_by.model_copy(update={name: own[name] for name in fields if name in own})
