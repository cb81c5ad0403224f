"""Checks a value against a schema, and says what is wrong with it in sentences that a model can act on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jsonschema_rs

from skills_app.core.calls.findings import field_name
from skills_app.core.schema import patterns
from skills_app.core.schema.compiling import compile_schema
from skills_app.core.schema.expectations import expectation, with_example
from skills_app.core.schema.shapes import Shape, Shapes, type_of
from skills_app.core.text import Text
from skills_app.core.values.decimals import LongDecimal, with_long_decimals
from skills_app.core.values.surrogates import without_surrogates

MAX_PROBLEMS = 10
# The library reports either every error or only the first. Collecting every error is too slow for a value with more
# parts than this.
_EXPLAIN_FULLY_UP_TO = 2000
# Cutting a list short can make these keywords fail when the whole list would pass.
_ABOUT_ALL_ITEMS = ("minItems", "contains", "minContains", "not", "oneOf")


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
        self._compiled = compile_schema(schema, formats)
        self.shape = Shapes(schema).root

    def accepts(self, value: Any) -> bool:
        patterns.renew_budget()
        try:
            return bool(self._compiled.is_valid(value))
        except ValueError:
            return bool(self._compiled.is_valid(_readable(value)))

    def problems(self, value: Any) -> list[Problem]:
        """Up to MAX_PROBLEMS problems; none when the value is valid."""
        if self.accepts(value):
            return []
        patterns.renew_budget()
        found = list(dict.fromkeys(islice(self._problems(_readable(value)), MAX_PROBLEMS)))
        return found or [_problem((), "pattern", Text("could not be checked in time"))]

    def _problems(self, value: Any) -> Iterable[Problem]:
        if next(islice(_values(value), _EXPLAIN_FULLY_UP_TO, None), None) is None:
            return (problem for error in self._compiled.iter_errors(value) for problem in self._explain(error))
        # Inside `anyOf`, even the first error includes one for every bad item. So try with the lists cut short first:
        # a mistake that is made in every item shows there too.
        early = [
            problem
            for problem in self._first_problems(_with_short_lists(value))
            if problem.keyword not in _ABOUT_ALL_ITEMS
        ]
        return early or self._first_problems(value)

    def _first_problems(self, value: Any) -> list[Problem]:
        try:
            self._compiled.validate(value)
        except jsonschema_rs.ValidationError as error:
            return list(islice(self._explain(error), MAX_PROBLEMS))
        return []

    def _explain(self, error: jsonschema_rs.ValidationError) -> Iterator[Problem]:
        path, keyword, detail = tuple(error.instance_path), error.kind.name, error.kind.as_dict()
        if keyword in ("anyOf", "oneOf"):
            yield from self._explain_choice(error, detail["context"])
        elif keyword in ("additionalProperties", "unevaluatedProperties"):
            for name in detail["unexpected"]:
                yield undeclared((*path, name), self._shape_at(path))
        elif detail.get("message") == patterns.TOO_SLOW:
            yield _problem(path, keyword, Text("took too long to check against its pattern"))
        elif keyword == "required":
            yield self._expected((*path, detail["property"]), keyword, None, None)
        else:
            yield self._expected(path, keyword, next(iter(detail.values()), None), error.instance)

    def _explain_choice(self, error: Any, branches: list[list[Any]]) -> Iterator[Problem]:
        """For `anyOf` and `oneOf`, explains the errors of the branch that the model most likely meant."""
        path = tuple(error.instance_path)
        types = self._shape_at(path).types
        if type_of(error.instance) not in types:
            yield self._expected(path, "type", types, error.instance)
        elif not all(branches):
            yield self._expected(path, error.kind.name, None, error.instance)
        else:
            for cause in min(branches, key=lambda errors: _distance(errors, len(path))):
                yield from self._explain(cause)

    def _expected(self, path: Path, keyword: str, detail: Any, sent: Any) -> Problem:
        shape = self._shape_at(path)
        sentence = _sentence(path, expectation(keyword, detail, shape, sent))
        self_evident = keyword in ("enum", "const", "falseSchema")
        return Problem(path, keyword, sentence if self_evident else with_example(sentence, shape, sent))

    def _shape_at(self, path: Path) -> Shape:
        shape = self.shape
        for step in path:
            shape = shape.child(step)
        return shape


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


def _values(value: Any) -> Iterator[bool]:
    """Yields once for the value and once for each value inside it, so that they can be counted up to a limit."""
    yield True
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)


def _with_short_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_short_lists(item) for name, item in value.items()}
    return [_with_short_lists(item) for item in value[:100]] if isinstance(value, list) else value
