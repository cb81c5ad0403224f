"""Trying one call on both versions: precheck it, and if both only read, run it on each in turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from agents_app import pipeline
from agents_app.pipeline import CallRequest, blocking, errors
from agents_app.pipeline.values import Ended
from agents_app.snapshot.reading import only_reads
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.clipping import clip
from skills_app.core.calls.precheck import Precheck
from skills_app.core.calls.vocabulary import Channel
from skills_app.core.definition.fields import LONG_S, Definition
from skills_app.core.masking.masker import Masker
from skills_app.core.replay.judging import Finding, Outcome, Reason, Run, judge
from skills_app.core.replay.samples import Sample
from skills_app.core.values import jsontext

# How often each version runs a call before it counts as broken. A system that fails half of its requests at random
# then makes one call in 4,096 look broken. Any other difference is run twice.
ROUNDS_TO_PROVE, ROUNDS_TO_CONFIRM = 6, 2
MAX_MESSAGE_CHARS = 500

# A test case need not list every argument, and it has no context and no conversation.
_NOT_A_WHOLE_CALL = Finding(Outcome.SKIPPED, Reason.INCOMPLETE_CASE)


@dataclass(frozen=True)
class Comparison:
    snapshot: Snapshot
    live: Tool | None
    candidate: Tool
    sample: Sample
    before_round: Callable[[], None]
    needs_proof: Callable[[], bool]
    """Whether a call that looks broken should get `ROUNDS_TO_PROVE` rounds, and not only `ROUNDS_TO_CONFIRM`."""

    def finding(self) -> Finding:
        live, candidate = self.live and self._precheck(self.live), self._precheck(self.candidate)
        if candidate.is_refusal:
            if self.sample.is_test_case:
                return _NOT_A_WHOLE_CALL
            return judge([live], [candidate]) if live else Finding(Outcome.BROKEN, None, None, candidate)
        if reason := self._why_input_is_unknown():
            return Finding(Outcome.SKIPPED, reason)
        if not (reason := self._why_not_run()):
            return self._run_in_turns()
        if live and live.is_refusal and not self.sample.is_test_case:
            return Finding(Outcome.FIXED, reason, live, candidate)
        return Finding(Outcome.PRECHECKED, reason)

    @property
    def _tools(self) -> list[Tool]:
        return [self.live, self.candidate] if self.live else [self.candidate]

    def _definitions(self) -> Iterator[Definition]:
        """The definitions of both versions, and of every step that they may run."""
        tools, seen = self._tools, set()
        for tool in tools:  # The steps are appended on the way.
            yield tool.definition
            for step in tool.definition.steps:
                if step.skill not in seen and (skill := self.snapshot.skills.get(step.skill)):
                    seen.add(step.skill)
                    tools += skill.tools

    def _precheck(self, tool: Tool) -> Run:
        checked = self.sample.precheck(tool.definition)
        if checked.error is None:
            checked = next(self._steps_without_context(tool), checked)
        if checked.error is None:
            return Run(None)
        masker = Masker([path for definition in self._definitions() for path in definition.sensitive])
        message = masker.knowing(jsontext.json_or_text(self.sample.arguments)).text(checked.error.message)
        return Run(checked.status, checked.error.code, message[:MAX_MESSAGE_CHARS])

    def _steps_without_context(self, workflow: Tool) -> Iterator[Precheck]:
        """The refusals of the steps that always run, and that need a context key which the caller does not send."""
        steps, seen = list(workflow.definition.steps), set()
        for step in steps:  # The steps of nested workflows are appended on the way.
            served = self.snapshot.resolve(self.sample.caller, step.skill).tool
            if served and not step.when and step.skill not in seen:
                seen.add(step.skill)
                steps += served.definition.steps
                without_rules = served.definition.model_copy(update={"rules": []})
                checked = replace(self.sample, arguments="{}").precheck(without_rules)
                if checked.error and checked.error.code == "MISSING_CONTEXT":
                    yield checked

    def _why_input_is_unknown(self) -> Reason | None:
        if self.sample.is_masked:
            return Reason.MASKED
        return Reason.CONTEXT if any(map(self.sample.lacks_context_for, self._definitions())) else None

    def _why_not_run(self) -> Reason | None:
        if any(definition.is_action for definition in self._definitions()):
            return Reason.ACTION
        if any(definition.timeout_s > LONG_S for definition in self._definitions()):
            return Reason.LONG
        if not all(only_reads(self.snapshot, tool) for tool in self._tools):
            return Reason.NOT_READ_ONLY
        return Reason.CONFIRMATION if any(t.definition.confirmation_policy == "always" for t in self._tools) else None

    def _run_in_turns(self) -> Finding:
        name = self.sample.caller.agent
        agent = self.snapshot.agents.get(name)
        closed = self.snapshot.skills[self.candidate.name].closed_to(name, self.snapshot.team_entry(name))
        if not agent or not agent.enabled or closed:
            return Finding(Outcome.SKIPPED, Reason.UNAVAILABLE)
        live: list[Run] = []
        candidate: list[Run] = []
        while True:
            self.before_round()
            ended = [self._run(tool) for tool in self._tools]
            *old, new = runs = [_masked_run(each, [both.call.masker for both in ended]) for each in ended]
            if any(run.code == errors.NOT_REPEATED.code for run in runs):
                return Finding(Outcome.SKIPPED, Reason.CONFIRMATION)
            # In a workflow, an unavailable step is the candidate's own mistake. Otherwise access was just withdrawn.
            if new.code == errors.CHANGED.code and not self.candidate.definition.steps:
                return Finding(Outcome.SKIPPED, Reason.UNAVAILABLE)
            if self.sample.is_test_case and new.is_refusal:
                return _NOT_A_WHOLE_CALL
            live += old
            candidate.append(new)
            finding = judge(live, candidate)
            if len(candidate) >= self._rounds_for(finding):
                return finding

    def _rounds_for(self, finding: Finding) -> int:
        if finding.outcome is Outcome.SAME or finding.reason is Reason.OUTAGE:
            return 1
        return ROUNDS_TO_PROVE if finding.outcome is Outcome.BROKEN and self.needs_proof() else ROUNDS_TO_CONFIRM

    def _run(self, tool: Tool) -> Ended:
        sample = self.sample
        request = CallRequest(sample.caller, tool.name, sample.arguments, channel=Channel.REPLAY, version=tool.number)
        return blocking.wait_for(pipeline.replay(request))


def _masked_run(ended: Ended, maskers: list[Masker]) -> Run:
    """The run with the maskers of both versions applied, so that a value which either one hides stays hidden."""
    outcome, answer = ended.outcome, ended.answer
    run = Run(answer.status, fault=outcome.fault, result=answer.result, call_id=answer.call_id)
    value, message = outcome.value, answer.error.message if answer.error else ""
    for masker in maskers:
        informed = masker.knowing(outcome.value).knowing(outcome.raw)
        value, message = informed.value(value), informed.text(message)
    if answer.error:
        return replace(run, code=answer.error.code, message=message[:MAX_MESSAGE_CHARS])
    return replace(run, masked_result=clip(outcome.shaped_by, value).value if outcome.shaped_by else None)
