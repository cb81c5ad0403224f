"""Checks a value against a schema, and says what is wrong with it in sentences that a model can act on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jsonschema_rs

from skills_app.core import budget
from skills_app.core.caches import cached_up_to
from skills_app.core.calls.findings import field_name
from skills_app.core.schema import patterns
from skills_app.core.schema.compiling import compile_schema
from skills_app.core.schema.effort import Effort
from skills_app.core.schema.expectations import expectation, with_example
from skills_app.core.schema.shapes import Shape, Shapes, type_of
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.decimals import LongDecimal, with_long_decimals
from skills_app.core.values.surrogates import without_surrogates

MAX_PROBLEMS = 10
# The library reports either every error or only the first. Collecting every error is too slow for a value with more
# parts than this.
_EXPLAIN_FULLY_UP_TO = 2000
# Cutting a list short can make these keywords fail when the whole list would pass.
_ABOUT_ALL_ITEMS = ("minItems", "contains", "minContains", "not", "oneOf")
# A schema is simple if it applies at most this many subschemas to any one place. Checking a value against it then takes
# time in proportion to the value's size.
_SIMPLE_EFFORT = 100
# If a schema applies more subschemas than this to one place, only one part of an invalid value is explained.
_MOST_EXPLAINED_EFFORT = 1000
# The library keeps all other threads waiting while it works. Longer work than this goes to another process.
_MOST_WORK_AT_ONCE = 5000
_CHECKS_PER_UNIT_OF_WORK = 10
_CHARS_PER_VALUE = 200
_POINTER = re.compile(r'"\$ref":"#(?=["/])')


Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with a value. ``message`` is a sentence that starts with the field."""

    path: Path
    keyword: str
    message: str

    @property
    def field(self) -> str:
        return field_name(self.path)


class Validator:
    """A compiled schema that passed ``schema_problems``."""

    def __init__(self, schema: Any, *, formats: bool = True) -> None:
        self._schema, self._formats = schema, formats
        self._compiled = compile_schema(schema, formats)
        self._effort = Effort(schema)
        self._is_simple = self._effort.is_at_most(_SIMPLE_EFFORT)
        self._parts: dict[Shape, Validator | None] = {}
        self.shape = Shapes(schema).root

    def accepts(self, value: Any) -> bool:
        """Whether the value is valid.

        Within a request, this and `problems` may raise `TooMuchForLoop` or `OverBudget`.
        """
        # A value that is checked on the event loop is already known to be small, so a simple schema needs no estimate.
        if not (self._is_simple and budget.is_on_loop()) and self._is_heavy(value, explaining=False):
            return bool(self._isolated("accepts", value))
        patterns.renew_budget()
        try:
            accepted = self._compiled.is_valid(value)
        except ValueError:
            accepted = self._compiled.is_valid(_readable(value))
        budget.spend(0)  # If a pattern timed out on the loop, this raises, and the check is repeated in a thread.
        return bool(accepted)

    def problems(self, value: Any) -> list[Problem]:
        """Up to MAX_PROBLEMS problems; none when the value is valid."""
        if self._is_heavy(value, explaining=True):
            return list(self._isolated("problems", value))
        if self.accepts(value):
            return []
        patterns.renew_budget()
        validator, path, part = self._narrowed(_readable(value))
        found = list(dict.fromkeys(islice(validator._problems(part, path), MAX_PROBLEMS)))
        budget.spend(0)
        return found or [_problem((), "pattern", Text("could not be checked in time"))]

    def _is_heavy(self, value: Any, *, explaining: bool) -> bool:
        """Whether the work must go to another process. Otherwise it is charged to the budget, if there is one."""
        if not (budget.meter.isolate or budget.is_on_loop()):
            return False
        size = budget.size_of(value, _MOST_WORK_AT_ONCE * _CHECKS_PER_UNIT_OF_WORK)
        checks = self._effort.per_value(size.depth) * (size.values + size.chars // _CHARS_PER_VALUE)
        # Each error holds a copy of its part of the value.
        work = checks * (size.depth + 1) if explaining else checks // _CHECKS_PER_UNIT_OF_WORK
        if work > _MOST_WORK_AT_ONCE and budget.is_on_loop():
            raise budget.TooMuchForLoop
        budget.spend(work)
        return work > _MOST_WORK_AT_ONCE

    def _isolated(self, method: str, value: Any) -> Any:
        return budget.isolated(
            _run_isolated, jsontext.dumps(self._schema), self._formats, method, jsontext.encode(value)
        )

    def _narrowed(self, value: Any) -> tuple["Validator", Path, Any]:
        """The part of an invalid value that is to be explained, with its validator and its path.

        In a tree, the library would explain a wrong leaf once for every combination of the branches above it.
        """
        found: tuple[Validator, Path, Any] = self, (), value
        shape, path = self.shape, found[1]
        while self._effort.per_value(budget.size_of(value).depth, shape.schema) > _MOST_EXPLAINED_EFFORT:
            for step, item in value.items() if isinstance(value, dict) else enumerate(_as_list(value)):
                part = self._part(shape.child(step)) if isinstance(item, dict | list) else None
                if part and not part._compiled.is_valid(item):
                    shape, path, value = shape.child(step), (*path, step), item
                    found = part, path, item
                    break
            else:
                break
        return found

    def _part(self, shape: Shape) -> "Validator | None":
        """A validator for one place. It holds the whole schema too, since references point into that."""
        if shape not in self._parts:
            text = jsontext.dumps({"allOf": [shape.schema], "definitions": {"whole": self._schema}})
            schema = jsontext.reread(_POINTER.sub(r"\g<0>/definitions/whole", text))
            schema |= {key: self._schema[key] for key in ("$schema",) if key in self._schema}
            try:
                self._parts[shape] = Validator(schema, formats=self._formats)
            except (ValueError, jsonschema_rs.ReferencingError):  # Its references rely on an `$id`.
                self._parts[shape] = None
        return self._parts[shape]

    def _problems(self, value: Any, base: Path) -> Iterable[Problem]:
        """`base` is the value's own path within the arguments. Each problem's path starts with it."""
        if budget.size_of(value, _EXPLAIN_FULLY_UP_TO).values <= _EXPLAIN_FULLY_UP_TO:
            return (problem for error in self._compiled.iter_errors(value) for problem in self._explain(error, base))
        # Inside `anyOf`, even the first error includes one for every bad item. So try with the lists cut short first:
        # a mistake that is made in every item shows there too.
        early = [
            problem
            for problem in self._first_problems(_with_short_lists(value), base)
            if problem.keyword not in _ABOUT_ALL_ITEMS
        ]
        return early or self._first_problems(value, base)

    def _first_problems(self, value: Any, base: Path) -> list[Problem]:
        try:
            self._compiled.validate(value)
        except jsonschema_rs.ValidationError as error:
            return list(islice(self._explain(error, base), MAX_PROBLEMS))
        return []

    def _explain(self, error: jsonschema_rs.ValidationError, base: Path) -> Iterator[Problem]:
        keyword, detail = error.kind.name, error.kind.as_dict()
        path, shape = (*base, *error.instance_path), self._shape_at(tuple(error.instance_path))
        if keyword in ("anyOf", "oneOf"):
            yield from self._explain_choice(error, detail["context"], base)
        elif keyword in ("additionalProperties", "unevaluatedProperties"):
            for name in detail["unexpected"]:
                yield undeclared((*path, name), shape)
        elif detail.get("message") == patterns.TOO_SLOW:
            limit = budget.PATTERN_SECONDS
            yield _problem(path, keyword, Text("took over {limit} s to check against its pattern", limit=limit))
        elif keyword == "required":
            yield _expected((*path, detail["property"]), shape.child(detail["property"]), keyword, None, None)
        else:
            yield _expected(path, shape, keyword, next(iter(detail.values()), None), error.instance)

    def _explain_choice(self, error: Any, branches: list[list[Any]], base: Path) -> Iterator[Problem]:
        """For `anyOf` and `oneOf`, explains the errors of the branch that the model most likely meant."""
        path, shape = (*base, *error.instance_path), self._shape_at(tuple(error.instance_path))
        if type_of(error.instance) not in shape.types:
            yield _expected(path, shape, "type", shape.types, error.instance)
        elif not all(branches):
            yield _expected(path, shape, error.kind.name, None, error.instance)
        else:
            for cause in min(branches, key=lambda errors: _distance(errors, len(error.instance_path))):
                yield from self._explain(cause, base)

    def _shape_at(self, path: Path) -> Shape:
        shape = self.shape
        for step in path:
            shape = shape.child(step)
        return shape


def _run_isolated(schema: str, formats: bool, method: str, value: bytes) -> Any:
    return getattr(_validator_of(schema, formats), method)(jsontext.reread(value))


@cached_up_to(500_000, lambda schema, formats: len(schema))
def _validator_of(schema: str, formats: bool) -> Validator:
    return Validator(jsontext.reread(schema), formats=formats)


def _expected(path: Path, shape: Shape, keyword: str, detail: Any, sent: Any) -> Problem:
    sentence = _sentence(path, expectation(keyword, detail, shape, sent))
    self_evident = keyword in ("enum", "const", "falseSchema")
    return Problem(path, keyword, sentence if self_evident else with_example(sentence, shape, sent))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _readable(value: Any) -> Any:
    """The library raises ValueError for a lone surrogate or a long decimal. This copy has neither."""
    return with_long_decimals(without_surrogates(value), LongDecimal.for_schema)


def undeclared(path: Path, parent: Shape) -> Problem:
    known = ", ".join(islice(parent.properties, 30))
    predicate = (
        Text("is not a field of this skill (the fields are {known})", known=known)
        if known
        else Text("is not a field of this skill")
    )
    return _problem(path, "additionalProperties", predicate)


def _problem(path: Path, keyword: str, predicate: Text) -> Problem:
    return Problem(path, keyword, _sentence(path, predicate))


def _sentence(path: Path, predicate: Text) -> Text:
    subject = f"`{field_name(path)}`" if path else Text("The value")
    return Text("{subject} {predicate}.", subject=subject, predicate=predicate)


def _distance(errors: list[Any], depth: int) -> tuple[bool, bool, int]:
    """How badly a value fits a branch. A wrong type is worst, then a wrong `const` or `enum`, then more errors."""
    found = {(error.kind.name, len(error.instance_path) - depth) for error in errors}
    return ("type", 0) in found, bool(found & {("const", 1), ("enum", 1)}), len(errors)


def _with_short_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_short_lists(item) for name, item in value.items()}
    return [_with_short_lists(item) for item in value[:100]] if isinstance(value, list) else value
