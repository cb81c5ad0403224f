"""The precheck turns what the model sent into arguments that are safe to run, or tells the model what to fix."""

from collections.abc import Iterator
from itertools import islice
from json import JSONDecodeError
from typing import Any

from msgspec import Struct

from skills_app.core import budget
from skills_app.core.calls.conditions import rule_holds
from skills_app.core.calls.findings import field_name, finding
from skills_app.core.calls.repairs import MAX_LISTED, Repairs, has_whole_float, repair
from skills_app.core.calls.vocabulary import Caller, CallError, Status
from skills_app.core.cel import EvaluationError
from skills_app.core.definition.fields import Definition
from skills_app.core.formats import restore_arguments
from skills_app.core.schema.expectations import TYPE_WORDS, with_example
from skills_app.core.schema.shapes import Shape, Shapes, type_of
from skills_app.core.schema.validator import MAX_PROBLEMS, Path, Problem, Validator, undeclared
from skills_app.core.text import Text
from skills_app.core.values import jsontext, paths
from skills_app.core.values.surrogates import SURROGATE

_ACTIONS = {
    "INVALID_ARGUMENTS": "Correct the arguments and call again. Ask the user for any value that you do not know.",
    "MISSING_CONTEXT": "Do not call again: only the application can supply this. Tell the user it cannot be done.",
    "ASK_USER": "Ask the user for these values, then call again. Do not guess them.",
}
_OVER_BUDGET = Text(
    "The arguments could not be checked within the {seconds} s and {memory} MB that a request may use. Send less.",
    seconds=f"{budget.SECONDS:g}",
    memory=budget.MEMORY_BYTES >> 20,
)


class Precheck(Struct):
    """`status` is None when the call may go on. A refused call keeps whatever could be parsed."""

    status: Status | None = None
    arguments: dict[str, Any] | None = None
    repairs: list[dict[str, Any]] = []
    problems: list[dict[str, Any]] = []
    notes: list[str] = []
    error: CallError | None = None


class _Refused(Exception):
    def __init__(self, problems: list[Problem], code: str = "INVALID_ARGUMENTS") -> None:
        self.problems = problems[:MAX_PROBLEMS] if code != "ASK_USER" else problems
        self.code = code


class Prechecker:
    """One version's checks, compiled once."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        schema_text = jsontext.dumps(definition.parameters)
        if budget.is_on_loop():
            budget.spend(len(schema_text))
        self._validator = Validator(definition.parameters)
        self._shape = self._validator.shape
        self._has_integers = '"integer"' in schema_text
        self._path_arguments = definition.path_arguments
        # A bound argument need not be a declared parameter. If it is not, it is not checked against the schema.
        self._bound_only = [name for name in definition.bind if name not in self._shape.properties]

    def check(self, raw: Any, caller: Caller) -> Precheck:
        repairs = Repairs()
        outcome = Precheck(repairs=repairs.listed)
        try:
            outcome.arguments = dict(restore_arguments(self._definition, self._parse(raw, repairs)))
            self._check(outcome.arguments, caller, repairs, outcome.notes)
        except _Refused as refusal:
            _refuse(outcome, refusal)
        except budget.OverBudget:
            _refuse(outcome, _Refused([Problem((), "budget", _OVER_BUDGET)]))
        if budget.is_on_loop():
            budget.spend(0)  # If a pattern timed out on the loop, this raises, and the check is repeated in a thread.
        return outcome

    def _check(self, arguments: dict[str, Any], caller: Caller, repairs: Repairs, notes: list[str]) -> None:
        """Bring the arguments into their final form, in place."""
        definition = self._definition
        if not definition.strict and not arguments.keys() <= self._shape.properties.keys():
            self._drop_undeclared(arguments, repairs, notes)
        aside = self._bind(arguments, caller, repairs) if definition.bind else {}
        clean = self._validator.accepts(arguments) and not (self._has_integers and has_whole_float(arguments))
        problems = [] if clean else self._repair(arguments, repairs)
        if definition.strict:
            problems = list(dict.fromkeys([*islice(_undeclared(arguments, self._shape), MAX_PROBLEMS), *problems]))
        arguments.update(aside)
        problems = problems or self._unsafe_in_path(arguments)
        if problems:
            self._refuse_if_bound(problems)
        if definition.ask_user:
            self._ask_user(arguments)
        if problems:
            raise _Refused(problems)
        if definition.rules:
            self._apply_rules(arguments, caller)

    def _parse(self, raw: Any, repairs: Repairs) -> dict[str, Any]:
        value = self._read(raw) if isinstance(raw, str) else raw
        if isinstance(value, str) and value.lstrip()[:1] in ("{", ""):
            value = self._read(value)
            repairs.note((), "unwrapped", Text("The arguments were encoded twice."))
        if value is None:
            return {}
        if not isinstance(value, dict):
            sent = TYPE_WORDS[type_of(value)]
            raise self._unreadable(Text("The arguments must be a JSON object, not {sent}.", sent=sent))
        return value

    def _read(self, text: str) -> Any:
        budget.spend(2 * text.count(","))
        try:
            return jsontext.loads(text, jsontext.MAX_SENT_VALUES) if text and not text.isspace() else None
        except JSONDecodeError as error:
            if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                fault = Text("The arguments were cut off midway; send the whole JSON object.")
            else:
                fault = Text("The arguments are not JSON ({cause}, character {at}).", cause=error.msg, at=error.pos)
        except jsontext.TooManyValues:
            fault = Text("The arguments hold more than {limit} values.", limit=f"{jsontext.MAX_SENT_VALUES:,}")
        except ValueError as error:
            fault = Text("The arguments are not JSON ({cause}).", cause=str(error))
        raise self._unreadable(fault)

    def _unreadable(self, sentence: Text) -> _Refused:
        visible = Shapes(self._definition.visible_parameters).root if self._definition.bind else self._shape
        return _Refused([Problem((), "json", with_example(sentence, visible))])

    def _drop_undeclared(self, arguments: dict[str, Any], repairs: Repairs, notes: list[str]) -> None:
        bound = self._definition.bind
        dropped = [name for name in arguments if name not in bound and not self._shape.admits(name)]
        for name in dropped:
            del arguments[name]
            repairs.note((name,), "dropped", Text("This is not a parameter of the skill, so it was left out."))
        if dropped:
            names = ", ".join(field_name([name]) for name in dropped[:MAX_LISTED])
            notes.append(f"These are not parameters of this skill and were ignored: {names}.")

    def _bind(self, arguments: dict[str, Any], caller: Caller, repairs: Repairs) -> dict[str, Any]:
        """Fill in the bound arguments. Those that the schema does not declare are taken out again, and returned."""
        for name, source in self._definition.bind.items():
            value = bound_value(source, caller)
            if value is None or value == "":
                raise _Refused([Problem((name,), "bind", _needs(source))], "MISSING_CONTEXT")
            if name in arguments and arguments[name] != value:
                replaced = Text("What the model sent was replaced by the call's {source}.", source=source)
                repairs.note((name,), "bound", replaced)
            arguments[name] = repair(value, self._shape.child(name), Repairs())
        return {name: arguments.pop(name) for name in self._bound_only}

    def _repair(self, arguments: dict[str, Any], repairs: Repairs) -> list[Problem]:
        repaired = repair(arguments, self._shape, repairs)
        arguments.clear()
        arguments.update(repaired)
        return self._validator.problems(arguments)

    def _refuse_if_bound(self, problems: list[Problem]) -> None:
        """A problem in a bound argument is the application's to fix, since the model never sees that argument."""
        bound = [problem for problem in problems if problem.path and problem.path[0] in self._definition.bind]
        if bound := [problem for problem in bound if problem.keyword != "additionalProperties"]:
            raise _Refused(bound, "MISSING_CONTEXT")

    def _ask_user(self, arguments: dict[str, Any]) -> None:
        missing = [name for name in self._definition.ask_user if _is_blank(arguments, name)]
        if missing:
            raise _Refused([Problem((name,), "ask_user", self._question(name)) for name in missing], "ASK_USER")

    def _question(self, name: str) -> Text:
        shape = self._shape.properties.get(name, self._shape.child(""))
        meaning = next((f" ({text[:200]})" for text in shape.says("description")), "")
        subject = f"`{name}`{meaning}"
        if options := next((jsontext.dumps(each[:30]) for each in shape.says("enum")), ""):
            return Text("{subject} must come from the user, one of {options}.", subject=subject, options=options)
        return Text("{subject} must come from the user.", subject=subject)

    def _unsafe_in_path(self, arguments: dict[str, Any]) -> list[Problem]:
        return [
            Problem((name,), "path", _not_a_segment(name))
            for name in self._path_arguments
            if not _is_segment(arguments.get(name))
        ]

    def _apply_rules(self, arguments: dict[str, Any], caller: Caller) -> None:
        broken = []
        for rule in self._definition.rules:
            try:
                if not rule_holds(rule.check, self._definition, arguments, caller):
                    broken.append(Problem((), "rule", rule.message))
            except EvaluationError as error:
                if error.missing.startswith("context."):
                    raise _Refused([Problem((), "rule", _needs(error.missing))], "MISSING_CONTEXT") from None
                # A rule that cannot be evaluated counts as broken.
                broken.append(Problem((), "rule", _unchecked(rule.message, error)))
        if broken:
            raise _Refused(broken)


def _needs(source: str) -> Text:
    return Text("This skill needs `{source}` from the application, and the call had none.", source=source)


def _not_a_segment(name: str) -> Text:
    return Text('`{name}` names one resource in a URL, so it cannot be missing, empty, "." or "..".', name=name)


def _unchecked(rule: str, error: EvaluationError) -> Text:
    if field := error.missing.removeprefix("args."):
        return Text("{rule} (`{field}` is needed to check this.)", rule=rule, field=field)
    return Text("{rule} (Not checked: {cause}.)", rule=rule, cause=error.message)


def _refuse(outcome: Precheck, refusal: _Refused) -> None:
    outcome.status = Status.NEEDS_INPUT if refusal.code == "ASK_USER" else Status.REJECTED
    outcome.problems = [finding(problem.field, problem.message) for problem in refusal.problems]
    names = dict.fromkeys(problem["field"] for problem in outcome.problems if problem["field"])
    fields = None if refusal.code == "MISSING_CONTEXT" else list(names) or None
    message = " ".join(problem.message for problem in refusal.problems)
    outcome.error = CallError(refusal.code, message, _ACTIONS[refusal.code], fields)


def _undeclared(value: Any, shape: Shape, path: Path = ()) -> Iterator[Problem]:
    """Undeclared fields at any depth. A nested object that names no fields is free-form."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            if isinstance(item, dict | list):
                yield from _undeclared(item, shape.child(index), (*path, index))
    elif isinstance(value, dict):
        for name, item in value.items():
            if (shape.properties or not path) and not shape.admits(name):
                yield undeclared((*path, name), shape)
            elif isinstance(item, dict | list):
                yield from _undeclared(item, shape.child(name), (*path, name))


def bound_value(source: str, caller: Caller) -> Any:
    if not source.startswith("context."):
        return getattr(caller, source)
    try:
        return paths.pick(dict(caller.context), source.removeprefix("context."))
    except LookupError:
        return None


def _is_blank(arguments: dict[str, Any], path: str) -> bool:
    try:
        found = paths.pick(arguments, path)
    except LookupError:
        return True
    values = found if isinstance(found, list) and path not in arguments else [found]
    return any(value is None or (isinstance(value, str) and not value.strip()) for value in values)


def _is_segment(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(map(_is_segment, value))
    if isinstance(value, str):
        return value.strip() not in ("", ".", "..") and not SURROGATE.search(value)
    return value is not None and value != {}
