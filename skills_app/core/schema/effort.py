"""Estimates the validator's work in advance, because the validator cannot be stopped once it has started.

The estimate is the most subschemas that may be applied to one place in a value. It is small for most schemas. In a
recursive `anyOf`, such as a tree of filters, it multiplies with each level of the value.
"""

import math
from collections.abc import Iterator
from typing import Any

from skills_app.core.schema.shapes import follow_pointer, is_pointer

UNBOUNDED = 10**9

_OF_SAME_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_OF_DEPENDENTS = ("dependentSchemas", "dependencies")
# At most one subschema of these applies to each field or item.
_OF_ONE_CHILD = ("items", "prefixItems", "additionalItems", "additionalProperties")
_OF_ANY_CHILD = ("contains", "propertyNames", "unevaluatedItems", "unevaluatedProperties")
# The library matches these patterns itself, and each may backtrack for a while.
_COST_OF_A_NAME_PATTERN = 100
_LISTED_PER_SUBSCHEMA = 20
_MOST_ESTIMATES = 100_000

_Place = tuple[int, float]
"""A subschema's `id`, and how deep the value is nested below it."""


class Effort:
    def __init__(self, schema: Any) -> None:
        self._schema = schema
        self._known: dict[_Place, int] = {}

    def per_value(self, depth: float, schema: Any = None) -> int:
        """The estimate for a value that is nested this deep. Give `schema` to ask about only one part of the whole."""
        try:
            return self._of(self._schema if schema is None else schema, depth, set())
        except (RecursionError, LookupError):
            return UNBOUNDED

    def is_at_most(self, limit: int) -> bool:
        """Whether `per_value` stays within the limit at any depth. It is always false for a recursive schema."""
        return self.per_value(math.inf) <= limit

    def _of(self, schema: Any, depth: float, begun: set[_Place]) -> int:
        if not isinstance(schema, dict) or depth < 0:
            return 0
        place = id(schema), depth
        if (known := self._known.get(place)) is None:
            # A place that was begun and is not yet known has led back to itself.
            if place in begun or len(self._known) > _MOST_ESTIMATES:
                return UNBOUNDED
            begun.add(place)
            known = self._known[place] = min(self._estimate(schema, depth, begun), UNBOUNDED)
        return known

    def _estimate(self, schema: dict[str, Any], depth: float, begun: set[_Place]) -> int:
        reference = schema.get("$ref", "#")
        has_own_base = schema is not self._schema and ("$id" in schema or "id" in schema)
        if has_own_base or not is_pointer(reference) or "$dynamicRef" in schema or "$recursiveRef" in schema:
            return UNBOUNDED  # Only the validator knows where such references lead.
        here = [*_under(schema, _OF_SAME_PLACE), *_named(schema, _OF_DEPENDENTS)]
        if "$ref" in schema:
            here.append(follow_pointer(self._schema, reference))
        one_child = [*_under(schema, _OF_ONE_CHILD), *_named(schema, ("properties",))]
        by_pattern = [*_named(schema, ("patternProperties",))]
        listed = sum(len(each) for name in ("required", "enum") if isinstance(each := schema.get(name), list))
        total = (
            max([1, *(self._of(each, depth - 1, begun) for each in one_child)])
            + sum(self._of(each, depth, begun) for each in here)
            + sum(self._of(each, depth - 1, begun) for each in (*_under(schema, _OF_ANY_CHILD), *by_pattern))
            + len(by_pattern) * _COST_OF_A_NAME_PATTERN
            + listed // _LISTED_PER_SUBSCHEMA
        )
        # To find what is unevaluated, the library applies everything else again.
        return total * 3 if "unevaluatedProperties" in schema or "unevaluatedItems" in schema else total


def _under(schema: dict[str, Any], keywords: tuple[str, ...]) -> Iterator[Any]:
    for keyword in keywords:
        if keyword in schema:
            yield from value if isinstance(value := schema[keyword], list) else [value]


def _named(schema: dict[str, Any], keywords: tuple[str, ...]) -> Iterator[Any]:
    for keyword in keywords:
        if isinstance(value := schema.get(keyword), dict):
            yield from value.values()
