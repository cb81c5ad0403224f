"""schema.json: a skill's parameters, in any of three forms, beside its other fields."""

from typing import Any

from skills_app.core.schema.walk import Schema, rewrite

PARAMETER_KEYS = ("parameters", "inputSchema", "input_schema")

_OBJECT_SETTINGS = frozenset({"bind", "returns", "output_labels", "executor", "extra", *PARAMETER_KEYS})
_SCHEMA_WORDS = ("title", "description", "examples")
_SCHEMA_KEYWORDS = frozenset(
    {"type", "properties", "required", "additionalProperties", "patternProperties", "unevaluatedProperties"}
    | {"propertyNames", "minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"}
    | {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "definitions", "default", "example", *_SCHEMA_WORDS}
)


def fields_of(document: dict[str, Any]) -> dict[str, Any]:
    """The definition's fields in a schema.json. An unknown key is kept as a field, so that the refusal can name it."""
    wrapped = [key for key in PARAMETER_KEYS if key in document and not _is_parameter(key, document[key])]
    if wrapped:
        schema, rest = document[wrapped[0]], {key: value for key, value in document.items() if key != wrapped[0]}
    elif _is_schema(document):
        schema = {key: value for key, value in document.items() if key in _SCHEMA_KEYWORDS or _is_extension(key)}
        rest = {key: value for key, value in document.items() if key not in schema}
    else:
        schema, rest = _flat(document)
    fields = {key: value for key, value in rest.items() if not _is_extension(key)}
    if "strict_mode" in fields:
        fields["strict"] = fields.pop("strict_mode")
    return fields | ({"parameters": tidied(schema)} if schema else {})


def tidied(schema: Any) -> Any:
    return rewrite(schema, tidied_node)


def tidied_node(node: Schema) -> Schema:
    """Serialisers write null for a keyword that is not set, and Gemini writes types in capitals."""
    node = {key: value for key, value in node.items() if value is not None or not _never_null(key)}
    if isinstance(node.get("type"), str) and node["type"].isupper():
        node["type"] = node["type"].lower()
    return node


def _flat(document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    properties = {key: value for key, value in document.items() if _is_parameter(key, value)}
    rest = {key: value for key, value in document.items() if key not in properties}
    schema = {"type": "object", "properties": properties} if properties else {}
    if isinstance(rest.get("required"), list):
        schema["required"] = rest.pop("required")
    return schema, rest


def _is_schema(document: dict[str, Any]) -> bool:
    if isinstance(document.get("type"), str | list) or isinstance(document.get("$ref"), str):
        return True
    if any(isinstance(document.get(keyword), list) for keyword in ("allOf", "anyOf", "oneOf")):
        return True
    properties = document.get("properties")
    return isinstance(properties, dict) and all(isinstance(value, dict) for value in properties.values())


def _is_parameter(key: str, value: Any) -> bool:
    """Whether an entry of the flat form is a parameter.

    One may be called `title` or `returns`, so its value decides.
    """
    if not isinstance(value, dict):
        return False
    if key not in _OBJECT_SETTINGS:
        return True
    only_described = value.keys() == {"description"} and isinstance(value["description"], str)
    return isinstance(value.get("required"), bool) or (only_described and key not in ("bind", "output_labels", "extra"))


def _never_null(keyword: str) -> bool:
    known = keyword in _SCHEMA_KEYWORDS or keyword in ("items", "enum", "format", "pattern", "multipleOf")
    return (known and keyword not in ("default", "example")) or keyword.startswith(("min", "max", "exclusive"))


def _is_extension(key: str) -> bool:
    return key.startswith(("$", "x-"))
