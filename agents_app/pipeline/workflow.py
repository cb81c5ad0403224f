"""Runs a workflow's steps in order. Each step is a call of its own, logged under the workflow's."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from msgspec import structs

from agents_app.pipeline import outcomes
from agents_app.pipeline.admit import StepOf
from agents_app.pipeline.flight import Flight, Progress, Scope
from agents_app.pipeline.messages import CallRequest
from agents_app.pipeline.outcomes import TELL
from agents_app.pipeline.versions import exact_tool
from agents_app.snapshot import Snapshot
from skills_app.core import paths
from skills_app.core.call import CallError, Status
from skills_app.core.cel import EvaluationError, compile_expression
from skills_app.core.definition import Definition, Step
from skills_app.core.errors import Unavailable
from skills_app.core.precheck import rule_variables
from skills_app.core.workflows import MAX_NESTING, inputs

CallStep = Callable[[CallRequest, StepOf], Awaitable[Flight]]
Resume = Callable[[], Awaitable[Flight]]


class _Stop(Exception):
    def __init__(self, error: CallError, status: Status = Status.FAILED, fault: bool = True) -> None:
        self.error, self.status, self.fault = error, status, fault


class Workflow:
    def __init__(self, snapshot: Snapshot, flight: Flight, call_step: CallStep) -> None:
        self._snapshot, self._flight, self._call_step = snapshot, flight, call_step
        self._scope = flight.scope = flight.scope or Scope()
        self._progress = flight.progress = flight.progress or Progress(dict(flight.arguments or {}))

    async def run(self, resume: Resume | None = None) -> None:
        """Run to the end or to a step that is held. `resume` carries out the step that was held before."""
        flight, started = self._flight, time.perf_counter()
        self._ends_at = started + flight.time_left_s
        try:
            await self._steps(resume)
        except _Stop as stop:
            self._stop(stop)
        except Unavailable:
            self._stop(_Stop(CallError("EXECUTOR_ERROR", "The step could not be logged, so it did not run.", TELL)))
        flight.time_left_s = self._ends_at - time.perf_counter()
        flight.duration_ms = (flight.duration_ms or 0) + (time.perf_counter() - started) * 1000

    async def _steps(self, resume: Resume | None) -> None:
        flight, progress, last = self._flight, self._progress, None
        for index, step in enumerate(flight.definition.steps[progress.index :], progress.index):
            progress.index = index
            if resume:
                last, resume = await resume(), None
                self._catch_up(last)
            elif self._applies(step):
                last = await self._call(step)
            else:
                continue
            if last.answer.status is Status.AWAITING_CONFIRMATION:
                self._pause(last)
                return
            self._take(step, last)
        flight.succeed(last.value if last else None, shaped_by=_shape(flight.definition, last))

    def _applies(self, step: Step) -> bool:
        if not step.when:
            return True
        variables = rule_variables(self._flight.arguments or {}, self._flight.request.caller)
        try:
            return compile_expression(step.when).test(
                self._progress.variables | variables | {"vars": self._progress.variables}
            )
        except EvaluationError as error:
            raise _Stop(CallError("EXECUTOR_ERROR", f"Its condition could not be checked: {error}", TELL)) from None

    async def _call(self, step: Step) -> Flight:
        flight, variables = self._flight, self._progress.variables
        flight.time_left_s = self._ends_at - time.perf_counter()
        if flight.time_left_s <= 0:
            raise _Stop(outcomes.timed_out(flight.definition, uncertain=False))
        number = self._scope.versions.get(step.skill)
        tool = await exact_tool(self._snapshot, step.skill, number) if number else None
        # Saving refuses both, but a later version of a step can bring them about.
        if tool and (tool.definition.client_run or flight.depth > MAX_NESTING):
            raise _Stop(CallError("EXECUTOR_ERROR", "It is client-run, or leads back to this workflow.", TELL))
        mapping = inputs(step, tool.definition) if tool else {}
        arguments = {parameter: variables[name] for parameter, name in mapping.items() if name in variables}
        request = structs.replace(
            flight.request, skill=step.skill, arguments=arguments, id=None, message="", key=None, version=None
        )
        return await self._call_step(request, StepOf(flight, self._progress.index))

    def _take(self, step: Step, done: Flight) -> None:
        answer = done.answer
        if answer.error:
            raise _Stop(answer.error, answer.status, done.fault)
        self._scope.succeeded.append(step.skill)
        if done.definition.is_action and not done.definition.steps:
            self._scope.acted.append(step.skill)
        self._flight.learn(done.arguments)
        self._flight.learn(done.value)
        for path, variable in step.output_mapping.items():
            try:
                self._progress.variables[variable] = paths.pick(done.value, path)
            except LookupError:
                # An optional field may be absent; a later step that needs it will say so.
                self._progress.variables.pop(variable, None)

    def _catch_up(self, resumed: Flight) -> None:
        """A resumed step was unsealed with a scope of its own, to which a nested workflow may have added."""
        if resumed.scope:
            self._scope = self._flight.scope = resumed.scope

    def _pause(self, held: Flight) -> None:
        flight = self._flight
        self._progress.held_step = held.answer.call_id
        flight.end(Status.AWAITING_CONFIRMATION, held.answer.error)
        flight.answer.confirmation, flight.answer.arguments = held.answer.confirmation, held.answer.arguments
        flight.answer.asks_again = bool(flight.decided_by)
        flight.held_for_s, flight.shown_question = held.held_for_s, held.shown_question

    def _stop(self, stop: _Stop) -> None:
        flight, index, acted = self._flight, self._progress.index, self._scope.acted
        error, status = stop.error, stop.status
        message = error.message
        if error.code == "SKILL_TIMEOUT" and flight.definition.fallback_message:
            message = flight.definition.fallback_message
        error = replace(error, message=f"Step {index + 1} ({flight.definition.steps[index].skill}): {message}")
        if acted and status in (Status.REJECTED, Status.NEEDS_INPUT):
            status = Status.FAILED  # "Did not run" would be untrue.
        flight.end(status, outcomes.after_actions(error, acted, uncertain=status is Status.UNKNOWN))
        flight.fault, flight.answer.acted = stop.fault, acted


def _shape(workflow: Definition, last: Flight | None) -> Definition:
    """The last step's result keeps that step's fields, labels and limits, unless the workflow sets its own."""
    if last is None or last.shaped_by is None:
        return workflow
    own: dict[str, Any] = workflow.authored()
    fields = ("output_fields", "output_labels", "max_results", "max_chars")
    return last.shaped_by.model_copy(update={name: own[name] for name in fields if name in own})
