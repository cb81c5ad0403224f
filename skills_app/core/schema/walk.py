"""Helpers for reading and rewriting a JSON Schema.

They follow only the keywords that hold schemas, so data such as a `default` is never mistaken for one.
"""

from collections.abc import Callable, Iterator
from typing import Any

Schema = dict[str, Any]

HOLDS_NAMED_SCHEMAS = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}
)
"""The keywords whose value maps names to schemas."""
HOLDS_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames"}
    | {"additionalProperties", "unevaluatedProperties"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
)
"""The keywords whose value is one schema or a list of them."""


def subschemas(schema: Any) -> Iterator[tuple[dict[str, Any], int]]:
    """Every schema object within a schema, itself included, with its depth."""
    waiting = [(schema, 0)]
    while waiting:
        node, depth = waiting.pop()
        if not isinstance(node, dict):
            continue
        yield node, depth
        for keyword, value in node.items():
            if keyword in HOLDS_NAMED_SCHEMAS and isinstance(value, dict):
                waiting += [(each, depth + 1) for each in value.values()]
            elif keyword in HOLDS_SCHEMAS:
                waiting += [(each, depth + 1) for each in (value if type(value) is list else [value])]


def rewrite(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy with `change` applied to every schema within it, innermost first."""
    if isinstance(schema, list):
        return [rewrite(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in HOLDS_SCHEMAS:
            copy[keyword] = rewrite(value, change)
        elif keyword in HOLDS_NAMED_SCHEMAS and isinstance(value, dict):
            copy[keyword] = {name: rewrite(item, change) for name, item in value.items()}
    return change(copy)


def nodes_of(schema: Any) -> Iterator[Schema]:
    return (node for node, _ in subschemas(schema))


def as_schema(value: Any) -> Schema:
    """Turns a boolean or missing schema into `{}`, since no provider accepts `true` as a schema."""
    return value if isinstance(value, dict) else {}


def without(schema: Schema, *keywords: str) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def item_shapes(schema: Schema) -> list[Schema]:
    """The schemas of an array's items: one for each fixed position, then the one for the remaining items."""
    items = schema.get("items")
    shapes = [*schema.get("prefixItems", []), *(items if isinstance(items, list) else [items])]
    return [shape for shape in shapes if isinstance(shape, dict)]


def described(schema: Schema, remark: str) -> Schema:
    """The schema with a remark added to its description."""
    if not remark:
        return schema
    return {**schema, "description": f"{schema.get('description', '')} {remark}".strip()}


def numeric_bounds(schema: Schema) -> Schema:
    """Turns `minimum: 0, exclusiveMinimum: true`, as in draft 4 and OpenAPI 3.0, into `exclusiveMinimum: 0`."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True and bound in schema:
            schema = {**without(schema, bound), flag: schema[bound]}
        elif isinstance(schema.get(flag), bool):
            schema = without(schema, flag)
    return schema
