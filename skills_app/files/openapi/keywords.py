"""Rewrites the keywords of one OpenAPI schema object as JSON Schema 2020-12, and corrects obvious mistakes."""

import re
from typing import Any

from skills_app.core.schema.walk import Schema, numeric_bounds, without
from skills_app.core.values import jsontext
from skills_app.files.documents import yes_or_no
from skills_app.files.skill_folders.schema_json import tidied_node

_DROPPED = frozenset(
    {"nullable", "example", "xml", "externalDocs", "discriminator", "id", "$schema", "$vocabulary", "$defs"}
    | {"definitions", "$recursiveAnchor", "$recursiveRef", "dependencies", "additionalItems", "divisibleBy"}
)
_TYPES = {
    **{name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")},
    **dict.fromkeys(("str", "text", "date", "datetime", "date-time", "uuid", "file"), "string"),
    **dict.fromkeys(("int", "int32", "int64", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("dict", "map"), "object"),
    "bool": "boolean",
    "list": "array",
}
_NUMBERS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minProperties", "maxProperties"),
)
_FLAGS = ("uniqueItems", "readOnly", "writeOnly", "deprecated", "additionalProperties")
_ONLY_NULLABLE = ({"nullable": True}, {"x-nullable": True})
_KINDS: dict[str, Any] = {
    **dict.fromkeys(("title", "description", "format", "pattern"), str),
    **dict.fromkeys(("examples", "required"), list),
}
# A pattern between slashes, as JavaScript and PHP write it. It must have ^ or $, to tell it from a pattern for a path,
# such as /users/.
_PATTERN_LITERAL = re.compile(r"/(?P<pattern>\^.*|.*[^\\]\$)/(?P<flags>[gimsuxD]*)")


def modern(written: Schema) -> Schema:
    """The schema object as JSON Schema 2020-12. The schemas nested in it are left as they are."""
    node = {key: value for key, value in tidied_node(written).items() if key not in _DROPPED and key[:2] != "x-"}
    node = {key: value for key, value in node.items() if isinstance(value, _KINDS.get(key, object))}
    for keyword in ("enum", "allOf", "anyOf", "oneOf", "properties", "items"):
        if node.get(keyword) == []:
            del node[keyword]
    for keyword in (*_NUMBERS, *_FLAGS):
        if isinstance(node.get(keyword), str):
            node[keyword] = jsontext.any_json_or_text(node[keyword])
    if node.get("multipleOf") == 0:  # Generators write it for "not set".
        del node["multipleOf"]
    if isinstance(written.get("example"), str | int | float) and "examples" not in node:
        node["examples"] = [written["example"]]
    if literal := _PATTERN_LITERAL.fullmatch(node.get("pattern", "")):
        node["pattern"] = literal["pattern"]
        if set(literal["flags"]) & set("imsx"):  # JSON Schema has no flags, and without them it would refuse too much.
            del node["pattern"]
    node = _with_null_branches(node | _from_older_drafts(written))
    return numeric_bounds(_with_values_of_its_type(_with_required(_with_type(node))))


def _from_older_drafts(written: Schema) -> Schema:
    """The 2020-12 keywords that replace those of earlier drafts in this schema."""
    newer: Schema = {}
    if isinstance(written.get("items"), list) and written["items"]:
        if len(written["items"]) == 1 and "additionalItems" not in written:  # The author meant a list of that one kind.
            newer["items"] = written["items"][0]
        else:
            newer |= {"prefixItems": written["items"], "items": written.get("additionalItems", True)}
    if isinstance(written.get("dependencies"), dict):
        for name, needs in written["dependencies"].items():
            newer.setdefault("dependentRequired" if isinstance(needs, list) else "dependentSchemas", {})[name] = needs
    if "divisibleBy" in written:
        newer["multipleOf"] = written["divisibleBy"]
    return newer


def _with_type(node: Schema) -> Schema:
    written = node.get("type")
    if written in ("any", "ref", "", []):
        return without(node, "type")
    if isinstance(written, list):
        names = ["null" if name is None else _TYPES.get(str(name).lower(), str(name)) for name in written]
        return node | {"type": list(dict.fromkeys(names))}
    if not isinstance(written, str):
        return node
    return node | {"type": _TYPES.get(written.lower(), written)} | ({"format": "binary"} if written == "file" else {})


def _with_required(node: Schema) -> Schema:
    """Remove repeats from `required`, and add the properties that say `required: true` themselves."""
    properties = node["properties"] if isinstance(node.get("properties"), dict) else {}
    marked = [name for name, child in properties.items() if isinstance(child, dict) and child.get("required") is True]
    names = list(dict.fromkeys(map(str, [*node.get("required", ()), *marked])))
    return node | {"required": names} if names else without(node, "required")


def _with_values_of_its_type(node: Schema) -> Schema:
    """Correct values that do not fit the type.

    Examples are an integer's `enum: ["1", "2"]`, and a list whose `enum` is meant for its items.
    """
    declared = node.get("type")
    kinds = [kind for kind in (declared if isinstance(declared, list) else [declared]) if kind != "null"]
    options, items = node.get("enum"), node.get("items", {})
    lists_items = isinstance(options, list) and not any(isinstance(option, list) for option in options)
    if kinds == ["array"] and lists_items and isinstance(items, dict):
        return without(node, "enum") | {"items": {"enum": options} | items}
    if len(kinds) != 1:
        return node
    mended: Schema = {key: as_type(node[key], kinds[0]) for key in ("const", "default") if key in node}
    for key in ("enum", "examples"):
        if isinstance(node.get(key), list):
            mended[key] = [as_type(value, kinds[0]) for value in node[key]]
    return node | mended


def as_type(value: Any, kind: Any) -> Any:
    """Convert a value that is written as the wrong type, such as "1" for an integer. Any other value is unchanged."""
    if kind == "string" and isinstance(value, int | float):
        return jsontext.dumps(value)
    if kind == "boolean" and (flag := yes_or_no(value)) is not None:
        return flag
    if kind in ("integer", "number") and isinstance(value, str):
        number = jsontext.any_json_or_text(value)
        return number if isinstance(number, int | float) and not isinstance(number, bool) else value
    return value


def nullable(node: Schema) -> Schema:
    if isinstance(node.get("type"), str) and not node.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
        allowed = node.get("enum")
        enum = {"enum": [*allowed, None]} if isinstance(allowed, list) and None not in allowed else {}
        return {**node, "type": list(dict.fromkeys([node["type"], "null"])), **enum}
    told: Schema = {key: node[key] for key in ("title", "description", "default") if key in node}
    rest = without(node, *told)
    return {**told, "anyOf": [rest, {"type": "null"}]} if rest else told


def _with_null_branches(node: Schema) -> Schema:
    """Generators write "or null" as a branch that says nothing but `nullable`. Anywhere else, that means any value."""
    choices = {keyword: node[keyword] for keyword in ("anyOf", "oneOf") if isinstance(node.get(keyword), list)}
    return node | {
        keyword: [{"type": "null"} if branch in _ONLY_NULLABLE else branch for branch in branches]
        for keyword, branches in choices.items()
    }
