"""Moving about in a JSON Schema without mistaking data, such as a default, for a schema."""

from collections.abc import Callable, Iterator
from typing import Any

Schema = dict[str, Any]

_HOLDS_ONE = frozenset(
    {
        *("items", "additionalItems", "unevaluatedItems", "contains", "contentSchema"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames"),
        *("not", "if", "then", "else"),
    }
)
_HOLDS_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems", "items"})
_HOLDS_MAP = frozenset({"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"})


def rewrite(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy in which `change` has seen every subschema, innermost first."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        if isinstance(value, list) and keyword in _HOLDS_LIST:
            copy[keyword] = [rewrite(item, change) for item in value]
        elif keyword in _HOLDS_ONE:
            copy[keyword] = rewrite(value, change)
        elif isinstance(value, dict) and keyword in _HOLDS_MAP:
            copy[keyword] = {name: rewrite(item, change) for name, item in value.items()}
    return change(copy)


def subschemas(schema: Any) -> Iterator[Schema]:
    """The schema and everything inside it, without following references."""
    if not isinstance(schema, dict):
        return
    yield schema
    for keyword, value in schema.items():
        if isinstance(value, list) and keyword in _HOLDS_LIST:
            for item in value:
                yield from subschemas(item)
        elif keyword in _HOLDS_ONE:
            yield from subschemas(value)
        elif isinstance(value, dict) and keyword in _HOLDS_MAP:
            for item in value.values():
                yield from subschemas(item)


def as_schema(value: Any) -> Schema:
    """`true` is a schema too, but no provider takes it."""
    return value if isinstance(value, dict) else {}


def without(schema: Schema, *keywords: str) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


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
