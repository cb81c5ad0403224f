"""Moving about in a JSON Schema without mistaking data, such as a default, for a schema."""

from collections.abc import Callable, Iterator
from typing import Any

from skills_app.core.schema.validator import BY_NAME, DIRECT, subschemas

Schema = dict[str, Any]


def rewrite(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy in which `change` has seen every subschema, innermost first."""
    if isinstance(schema, list):
        return [rewrite(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in DIRECT:
            copy[keyword] = rewrite(value, change)
        elif keyword in BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: rewrite(item, change) for name, item in value.items()}
    return change(copy)


def nodes_of(schema: Any) -> Iterator[Schema]:
    return (node for node, _ in subschemas(schema))


def as_schema(value: Any) -> Schema:
    """`true` is a schema too, but no provider takes it."""
    return value if isinstance(value, dict) else {}


def without(schema: Schema, *keywords: str) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def item_shapes(schema: Schema) -> list[Schema]:
    """What a list's items may be, by position and after."""
    items = schema.get("items")
    shapes = [*schema.get("prefixItems", []), *(items if isinstance(items, list) else [items])]
    return [shape for shape in shapes if isinstance(shape, dict)]


def described(schema: Schema, remark: str) -> Schema:
    """Says in words what the provider's schema cannot say."""
    if not remark:
        return schema
    return {**schema, "description": f"{schema.get('description', '')} {remark}".strip()}


def numeric_bounds(schema: Schema) -> Schema:
    """Draft 4 and OpenAPI 3.0 write an exclusive bound as a flag beside the inclusive one."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True and bound in schema:
            schema = {**without(schema, bound), flag: schema[bound]}
        elif isinstance(schema.get(flag), bool):
            schema = without(schema, flag)
    return schema
