"""A skill's `returns`: an outline of its operation's successful answer, with names, types and short descriptions."""

from typing import Any

from skills_app.core.schema.shapes import ALL_TYPES
from skills_app.core.schema.walk import Schema, as_schema
from skills_app.core.text import shortened
from skills_app.core.values import paths
from skills_app.files.documents import words
from skills_app.files.openapi.composition import listed, parts_of, properties_of, said
from skills_app.files.openapi.document import Document
from skills_app.files.openapi.requests import encoding_of

MAX_FIELDS = 60
MAX_LEVELS = 4
_MAX_DESCRIPTION = 80


def returns_of(document: Document, operation: dict[str, Any], result_path: str) -> Schema | None:
    schema = _answer(document, operation)
    if schema is None:
        return None
    schemas = [schema]
    for step in paths.split(result_path) if result_path else ():
        schemas = properties_of(document, _forms(document, schemas)[0]).get(step, [])
    outline = _outline(document, schemas)
    return outline | {"x-outline": True} if "type" in outline else None


def _answer(document: Document, operation: dict[str, Any]) -> Schema | None:
    responses = document.resolved(operation.get("responses"), "responses")
    for status in [status for status in sorted(responses) if status.startswith("2")] or responses.keys() & {"default"}:
        response = document.resolved(responses[status], status)
        for media_type, media in document.resolved(response.get("content"), "content").items():
            if encoding_of(media_type) == "json":
                response = document.resolved(media, media_type)
                break
        if isinstance(schema := response.get("schema"), dict):
            return schema
    return None


def _parts(document: Document, schemas: list[Schema]) -> list[Schema]:
    return [part for schema in schemas for part in parts_of(document, schema)]


def _forms(document: Document, schemas: list[Schema]) -> tuple[list[Schema], bool]:
    """The parts, with those of their alternatives if all of these are objects, or if there is one besides null.

    Also whether null is an alternative.
    """
    parts = _parts(document, schemas)
    branches = [each for part in parts for keyword in ("oneOf", "anyOf") for each in listed(part, keyword)]
    others = [each for each in branches if each.get("type") != "null"]
    if len(others) == 1 or all(properties_of(document, parts_of(document, each)) for each in others):
        parts += _parts(document, others)
    return parts, len(others) < len(branches)


def _outline(document: Document, schemas: list[Schema]) -> Schema:
    """The fields nearest the top come first. Every object stays open, as it may have others."""
    root: Schema = {}
    waiting, room = [(root, schemas, 0)], MAX_FIELDS
    for node, written, level in waiting:
        parts, may_be_null = _forms(document, written)
        properties = properties_of(document, parts)
        told = {keyword: value for part in reversed(parts) for keyword, value in part.items()}
        kind = told.get("type") or ("object" if properties else None)
        kinds = kind if isinstance(kind, list) else [kind]
        if kinds and all(isinstance(each, str) and each in ALL_TYPES for each in kinds):
            kinds = list(dict.fromkeys([*kinds, *(["null"] if may_be_null or told.get("nullable") is True else [])]))
            node["type"] = kinds if len(kinds) > 1 else kinds[0]
        if description := words(told.get("description")):
            node["description"] = shortened(" ".join(description.split()), _MAX_DESCRIPTION)
        if level == MAX_LEVELS:
            continue
        if items := as_schema(told.get("items")):
            waiting.append((node.setdefault("items", {}), [items], level + 1))
        sent = (name for name, child in properties.items() if said(document, child, "writeOnly") is not True)
        if names := [name for name, _ in zip(sent, range(room), strict=False)]:
            room -= len(names)
            node |= {"properties": {name: {} for name in names}, "additionalProperties": True}
            waiting += [(node["properties"][name], properties[name], level + 1) for name in names]
    return root
