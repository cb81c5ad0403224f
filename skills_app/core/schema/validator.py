"""JSON Schema: whether a schema is usable, and what is wrong with a value.

Schemas are read as draft 2020-12 unless ``$schema`` names an older draft. Formats are checked,
and nothing is ever fetched.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jsonschema_rs

from skills_app.core.calls.findings import field_name
from skills_app.core.schema import metaschema, patterns
from skills_app.core.schema.expectations import expectation, with_example
from skills_app.core.schema.shapes import Shape, Shapes, follow_pointer, is_pointer, type_of
from skills_app.core.text import Text
from skills_app.core.values import paths
from skills_app.core.values.surrogates import without_surrogates

MAX_SCHEMA_DEPTH = 40
MAX_SUBSCHEMAS = 20_000
MAX_PROBLEMS = 10
# Past this many values, only the first problem is sought: the library gathers all or one.
_EXPLAIN_FULLY_UP_TO = 2000
_ABOUT_ALL_ITEMS = ("minItems", "contains", "minContains", "not", "oneOf")

_DRAFTS: dict[str, Any] = {
    "draft-04": jsonschema_rs.Draft4Validator,
    "draft-06": jsonschema_rs.Draft6Validator,
    "draft-07": jsonschema_rs.Draft7Validator,
    "2019-09": jsonschema_rs.Draft201909Validator,
}
BY_NAME = frozenset({"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"})
DIRECT = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames"}
    | {"additionalProperties", "unevaluatedProperties"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)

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
        self._compiled = _compile(schema, formats)
        self.shape = Shapes(schema).root

    def accepts(self, value: Any) -> bool:
        patterns.renew_budget()
        try:
            return bool(self._compiled.is_valid(value))
        except UnicodeEncodeError:
            return bool(self._compiled.is_valid(without_surrogates(value)))

    def problems(self, value: Any) -> list[Problem]:
        """Up to MAX_PROBLEMS problems; none when the value is valid."""
        if self.accepts(value):
            return []
        patterns.renew_budget()
        found = list(dict.fromkeys(islice(self._problems(without_surrogates(value)), MAX_PROBLEMS)))
        return found or [_problem((), "pattern", Text("could not be checked in time"))]

    def _problems(self, value: Any) -> Iterable[Problem]:
        if next(islice(_values(value), _EXPLAIN_FULLY_UP_TO, None), None) is None:
            return (problem for error in self._compiled.iter_errors(value) for problem in self._explain(error))
        # Under anyOf, even the first error gathers every item's. A slip in every item shows in the first few.
        early = [problem for problem in self._first_problems(_heads(value)) if problem.keyword not in _ABOUT_ALL_ITEMS]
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
        """Explain the form that the model most likely meant."""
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
        return Problem(path, keyword, sentence if self_evident else with_example(sentence, shape))

    def _shape_at(self, path: Path) -> Shape:
        shape = self.shape
        for step in path:
            shape = shape.child(step)
        return shape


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
    """How far a value is from one branch: by its type, then by its tag, then by count."""
    found = {(error.kind.name, len(error.instance_path) - depth) for error in errors}
    return ("type", 0) in found, bool(found & {("const", 1), ("enum", 1)}), len(errors)


def _values(value: Any) -> Iterator[bool]:
    yield True
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)


def _heads(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _heads(item) for name, item in value.items()}
    return [_heads(item) for item in value[:100]] if isinstance(value, list) else value


class _EnumKeyword:
    """The library's own ``enum`` copies every option into each error: gigabytes for a long list."""

    def __init__(self, parent_schema: Any, value: list[Any], schema_path: Any) -> None:
        self._texts = frozenset(option for option in value if isinstance(option, str))
        others = [option for option in value if not isinstance(option, str)]
        self._others = jsonschema_rs.Draft202012Validator({"enum": others}) if others else None

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str):
            listed = instance in self._texts
        else:
            listed = self._others is not None and self._others.is_valid(instance)
        if not listed:
            raise ValueError("not listed")


def _draft_of(schema: Any) -> str:
    declared = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    if older := next((name for name in _DRAFTS if name in declared), None):
        return older
    # A list under `items` is a tuple from before 2020-12, and its authors rarely say so.
    has_tuples = any(isinstance(each.get("items"), list) for each, _ in subschemas(schema))
    return "2019-09" if has_tuples else "2020-12"


def _compile(schema: Any, formats: bool = True) -> Any:
    return _DRAFTS.get(_draft_of(schema), jsonschema_rs.Draft202012Validator)(
        schema,
        validate_formats=formats,
        offline=True,
        keywords={"pattern": patterns.PatternKeyword, "enum": _EnumKeyword},
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=10_000),
    )


def subschemas(schema: Any) -> Iterator[tuple[dict[str, Any], int]]:
    """Every schema object within a schema, itself included, with its depth."""
    waiting = [(schema, 0)]
    while waiting:
        node, depth = waiting.pop()
        if not isinstance(node, dict):
            continue
        yield node, depth
        for keyword, value in node.items():
            if keyword in BY_NAME and isinstance(value, dict):
                waiting += [(each, depth + 1) for each in value.values()]
            elif keyword in DIRECT:
                waiting += [(each, depth + 1) for each in (value if type(value) is list else [value])]


def schema_problems(schema: Any) -> list[Text]:
    """Why a schema cannot be used; empty when it can."""
    found = list(islice(subschemas(schema), MAX_SUBSCHEMAS + 1))
    if len(found) > MAX_SUBSCHEMAS:
        return [Text("A schema may have at most {limit} parts.", limit=MAX_SUBSCHEMAS)]
    if any(depth > MAX_SCHEMA_DEPTH for _, depth in found):
        return [Text("A schema may be nested at most {limit} deep.", limit=MAX_SCHEMA_DEPTH)]
    nodes = [node for node, _ in found]
    return _dangling(schema, nodes) or _malformed(schema) or _unreadable(schema, nodes)


def _dangling(schema: Any, nodes: list[dict[str, Any]]) -> list[Text]:
    if any("$id" in node for node in nodes[1:]):
        return []  # pointers are then relative to the nearest $id, which the library follows
    problems = []
    for reference in dict.fromkeys(n["$ref"] for n in nodes if is_pointer(n.get("$ref"))):
        try:
            follow_pointer(schema, reference)
        except LookupError:
            problems.append(Text("$ref {reference} points to nothing.", reference=reference))
    return problems[:MAX_PROBLEMS]


def _malformed(schema: Any) -> list[Text]:
    """`jsonschema` judges the schema. Compiling it then finds what no metaschema can, such as a broken pattern."""
    if fault := metaschema.first_fault(schema, _draft_of(schema)):
        return [_schema_fault(fault)]
    try:
        _compile(schema)
    except jsonschema_rs.ValidationError as error:
        return [_schema_fault(metaschema.Fault(tuple(error.instance_path), error.instance, error.message))]
    except (ValueError, TypeError, jsonschema_rs.ReferencingError) as error:
        return [Text("This is not a valid JSON Schema: {reason}", reason=str(error)[:300])]
    return []


def _schema_fault(fault: metaschema.Fault) -> Text:
    place = paths.join(fault.path)
    if "Retrieval is disabled" in fault.message:
        reference = fault.message.split("'")[1]
        return Text(
            "$ref {reference} is outside this schema and is never fetched. Put it in $defs.", reference=reference
        )
    if fault.path[-1:] == ("type",):
        return Text(
            "{place}: {value} is not a type. Use string, integer, number, boolean, array, object or null.",
            place=place,
            value=str(fault.value)[:100],
        )
    reason = f"{place}: {fault.message}" if place else fault.message
    return Text("This is not a valid JSON Schema: {reason}", reason=reason[:300])


def _unreadable(schema: Any, nodes: list[dict[str, Any]]) -> list[Text]:
    """What the library lets pass but explaining a call would stumble on: a loop, or another draft's keyword."""
    shapes = Shapes(schema)
    for node in nodes:
        try:
            shape = shapes.of(node)
            _ = shape.types, shape.properties, shape.child(0)
        except RecursionError:
            reference = next((each["$ref"] for each, _ in subschemas(node) if "$ref" in each), "")
            return [Text("$ref {reference} leads back to itself.", reference=reference)]
        except (TypeError, AttributeError) as error:
            return [Text("This is not a valid JSON Schema: {reason}", reason=str(error))]
    return []
