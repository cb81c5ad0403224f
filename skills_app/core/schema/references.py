"""Rewrites a schema so that every `$ref` is plain, which here means `#/$defs/NAME`.

A `$ref` may point anywhere, such as at `#/properties/address`, and would break if that property were renamed or
removed. A plain one keeps working.
"""

import re
from collections.abc import Callable
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from skills_app.core.schema.walk import Schema, as_schema, nodes_of, rewrite, without

PREFIX = "#/$defs/"
_PLAIN = re.compile(r"#/\$defs/[A-Za-z0-9_.-]+")
# Keywords that only say where things are. They are dropped, since every reference is rewritten.
_LOCATION_KEYWORDS = ("$defs", "definitions", "$id", "$anchor", "$dynamicAnchor", "$dynamicRef")


def gather(schema: Schema, lookup: Callable[[str], Any]) -> Schema:
    """A copy whose `$defs` hold exactly what its references point at. `lookup` finds the target of a reference."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    waiting: list[str] = []

    def point_at_definition(node: Schema) -> Schema:
        node = without(node, *_LOCATION_KEYWORDS)
        reference = node.get("$ref")
        if not isinstance(reference, str):
            return node
        if reference not in names:
            names[reference] = _free_name(reference, taken)
            taken.add(names[reference])
            waiting.append(reference)
        return {**node, "$ref": PREFIX + names[reference]}

    def adopt(part: Any) -> Schema:
        return as_schema(rewrite(without(as_schema(part), *_LOCATION_KEYWORDS), point_at_definition))

    root = adopt(schema)
    definitions = {names[reference]: adopt(lookup(reference)) for reference in waiting}
    return {**root, "$defs": definitions} if definitions else root


def with_plain_references(schema: Schema) -> Schema:
    """The schema itself if its references are plain already, or else a copy."""
    return schema if _all_plain(schema) else gather(schema, _lookup_in(schema))


def excerpt(part: Schema, whole: Schema) -> Schema:
    """Makes a cut-down copy of `whole` stand alone. It has plain references, and only the `$defs` that it uses."""
    return part if "$defs" not in part and _all_plain(part) else gather(part, _lookup_in(whole))


def _lookup_in(whole: Schema) -> Callable[[str], Any]:
    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(whole))

    def lookup(reference: str) -> Any:
        try:
            return resolver.lookup(reference).contents
        except Unresolvable:
            return {}

    return lookup


def target(node: Schema, definitions: Schema) -> Schema:
    return as_schema(definitions.get(node["$ref"].removeprefix(PREFIX)))


def _all_plain(schema: Schema) -> bool:
    return all(_is_plain(node, schema) for node in nodes_of(schema))


def _is_plain(node: Schema, root: Schema) -> bool:
    if node is not root and ("$defs" in node or "$id" in node):
        return False
    if "$ref" not in node:
        return "definitions" not in node and "$dynamicRef" not in node
    return bool(_PLAIN.fullmatch(node["$ref"])) and (node["$ref"].removeprefix(PREFIX) in root.get("$defs", {}))


def _free_name(reference: str, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", reference.rpartition("/")[2]).strip("_") or "item"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name
