"""Gathers what `$ref`s point at under `$defs`, where every rewrite of the schema leaves it alone."""

import re
from collections.abc import Callable
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from skills_app.core.formats.walk import Schema, as_schema, nodes_of, rewrite, without

PREFIX = "#/$defs/"
_PLAIN = re.compile(r"#/\$defs/[A-Za-z0-9_.-]+")
_PLACES = ("$defs", "definitions", "$id", "$anchor", "$dynamicAnchor", "$dynamicRef")


def gather(schema: Schema, lookup: Callable[[str], Any]) -> Schema:
    """A schema that stands alone, with exactly the definitions that it uses."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    waiting: list[str] = []

    def point_at_definition(node: Schema) -> Schema:
        node = without(node, *_PLACES)
        reference = node.get("$ref")
        if not isinstance(reference, str):
            return node
        if reference not in names:
            names[reference] = _free_name(reference, taken)
            taken.add(names[reference])
            waiting.append(reference)
        return {**node, "$ref": PREFIX + names[reference]}

    def adopt(part: Any) -> Schema:
        return as_schema(rewrite(without(as_schema(part), *_PLACES), point_at_definition))

    root = adopt(schema)
    definitions = {names[reference]: adopt(lookup(reference)) for reference in waiting}
    return {**root, "$defs": definitions} if definitions else root


def with_plain_references(schema: Schema, whole: Schema) -> Schema:
    """References are looked up in `whole`, which still has the arguments hidden from the model."""
    may_show_hidden = schema is not whole and "$defs" in schema
    if not may_show_hidden and all(_is_plain(node, schema) for node in nodes_of(schema)):
        return schema
    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(whole))

    def lookup(reference: str) -> Any:
        try:
            return resolver.lookup(reference).contents
        except Unresolvable:
            return {}

    return gather(schema, lookup)


def target(node: Schema, definitions: Schema) -> Schema:
    return as_schema(definitions.get(node["$ref"].removeprefix(PREFIX)))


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
