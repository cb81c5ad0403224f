"""Each provider's rules for a tool, written from their documentation and independently of the converters."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator

PROVIDERS = ("openai", "responses", "anthropic", "gemini", "mcp")

STRICT_KEYWORDS = {
    *("type", "title", "description", "enum", "anyOf", "$ref", "$defs", "properties", "required", "items"),
    *("additionalProperties", "pattern", "format", "minItems", "maxItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
STRICT_FORMATS = {"date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
GEMINI_KEYWORDS = {
    *("type", "format", "title", "description", "nullable", "enum", "anyOf", "default", "properties", "required"),
    *("items", "minItems", "maxItems", "minProperties", "maxProperties", "minLength", "maxLength", "pattern"),
    *("minimum", "maximum"),
}


def check_tool(provider, tool):
    {"openai": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini, "mcp": _mcp}[provider](tool)


def nodes(schema, level=1):
    """Every subschema, with the number of objects and arrays around it."""
    if not isinstance(schema, dict):
        return
    yield schema, level
    inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    for child in [*inner, *schema.get("prefixItems", [])]:
        yield from nodes(child, level + 1)
    beside = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, [])]
    for child in [*beside, *schema.get("$defs", {}).values()]:
        yield from nodes(child, level)


def _has_type(node, name):
    return node.get("type") == name or (isinstance(node.get("type"), list) and name in node["type"])


def _schema(schema):
    assert schema["type"] == "object"
    for node, _ in nodes(schema):
        if "$ref" in node:
            assert node["$ref"].removeprefix("#/$defs/") in schema["$defs"]


@cache
def _check_against_metaschema(text):
    """Slow, but providers often get the same schema, and the tools of one document share their definitions."""
    Draft202012Validator.check_schema(json.loads(text), format_checker=None)


def _plain_root(schema):
    _schema(schema)
    for part in (schema | {"$defs": {}}, *schema.get("$defs", {}).values()):
        _check_against_metaschema(json.dumps(part))
    assert not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not", "$ref"}


def _chat(tool):
    assert tool.keys() == {"type", "function"} and tool["type"] == "function"
    _function(tool["function"])


def _responses(tool):
    assert tool["type"] == "function" and isinstance(tool["strict"], bool)
    _function({key: value for key, value in tool.items() if key != "type"})


def _function(function):
    assert function.keys() <= {"name", "description", "parameters", "strict"}
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", function["name"])
    assert 0 < len(function["description"]) <= 1024
    _plain_root(function["parameters"])
    found = list(nodes(function["parameters"]))
    assert all(isinstance(node.get("items"), dict) for node, _ in found if _has_type(node, "array"))
    if function.get("strict"):
        _strict(found)


def _strict(found):
    for node, level in found:
        assert node.keys() <= STRICT_KEYWORDS and node.keys() & {"type", "anyOf", "$ref"}
        assert "$ref" not in node or len(node) == 1
        assert node.get("format", "date") in STRICT_FORMATS
        assert level <= 10
        if _has_type(node, "object"):
            assert node["additionalProperties"] is False
            assert sorted(node["required"]) == sorted(node["properties"])
    assert sum(len(node.get("enum", ())) for node, _ in found) <= 1000
    assert sum(len(node.get("properties", ())) for node, _ in found) <= 5000


def _anthropic(tool):
    assert tool.keys() == {"name", "description", "input_schema"}
    assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"])
    _plain_root(tool["input_schema"])
    for node, _ in nodes(tool["input_schema"]):
        assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in node.get("properties", ()))


def _gemini(tool):
    assert tool.keys() <= {"name", "description", "parameters"}
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}", tool["name"])
    for node, _ in nodes(tool.get("parameters")):
        assert node.keys() <= GEMINI_KEYWORDS
        assert "anyOf" in node or node["type"] in ("string", "number", "integer", "boolean", "array", "object")
        assert "enum" not in node or (node["type"] == "string" and all(isinstance(v, str) for v in node["enum"]))
        assert node.get("type") != "array" or "items" in node
        assert set(node.get("required", ())) <= set(node.get("properties", ()))
        assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", key) for key in node.get("properties", ()))


def _mcp(tool):
    assert re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", tool["name"])
    _schema(tool["inputSchema"])
    if "outputSchema" in tool:
        _schema(tool["outputSchema"])
