"""An operation's successful answer: the types to ask for, and `returns`, an outline with short descriptions."""

import re
from collections.abc import Iterator
from typing import Any

from skills_app.core.schema.shapes import ALL_TYPES
from skills_app.core.schema.walk import Schema, as_schema
from skills_app.core.text import shortened
from skills_app.core.values import paths
from skills_app.files.documents import sequence, words
from skills_app.files.openapi.composition import listed, parts_of, properties_of, said
from skills_app.files.openapi.document import Document
from skills_app.files.openapi.requests import JSON, encoding_of

MAX_FIELDS = 60
MAX_LEVELS = 4
_MAX_DESCRIPTION = 80
_USUAL = re.compile(rf"({JSON}|application/\*|\*/\*)(\s*;\s*charset=[^;]*)?", re.IGNORECASE)


def returns_of(document: Document, operation: dict[str, Any], result_path: str) -> Schema | None:
    schema = _answer(document, operation)
    if schema is None:
        return None
    schemas = [schema]
    for step in paths.split(result_path) if result_path else ():
        schemas = properties_of(document, _forms(document, schemas)[0]).get(step, [])
    outline = _outline(document, schemas)
    return outline | {"x-outline": True} if "type" in outline else None


def accept_of(document: Document, operation: dict[str, Any]) -> str:
    """The `Accept` header to send, or empty if the default will do.

    Of several JSON types it asks for the first, because that is the one which `returns` describes.
    """
    produces = sequence(operation.get("produces", document.content.get("produces")), "produces")
    contents = [document.resolved(each.get("content"), "content") for each in _successes(document, operation)]
    written = dict.fromkeys(words(media_type) for named in (produces, *contents) for media_type in named)
    offered = [each for each in written if "/" in each and each.isascii() and each.isprintable()]
    if not offered or any(_USUAL.fullmatch(each) for each in offered):
        return ""
    wanted = [each for each in offered if encoding_of(each) == "json"][:1] or offered
    return ", ".join([*wanted, "*/*;q=0.5"])  # An error may come in any type.


def _successes(document: Document, operation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    responses = document.resolved(operation.get("responses"), "responses")
    for status in [status for status in sorted(responses) if status.startswith("2")] or responses.keys() & {"default"}:
        yield document.resolved(responses[status], status)


def _answer(document: Document, operation: dict[str, Any]) -> Schema | None:
    for response in _successes(document, operation):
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
    """The schemas that describe one value, and whether the value may be null.

    The alternatives of an `anyOf` or `oneOf` are included if all are objects, or if there is only one besides null.
    """
    parts = _parts(document, schemas)
    branches = [each for part in parts for keyword in ("oneOf", "anyOf") for each in listed(part, keyword)]
    others = [each for each in branches if each.get("type") != "null"]
    if len(others) == 1 or all(properties_of(document, parts_of(document, each)) for each in others):
        parts += _parts(document, others)
    return parts, len(others) < len(branches)


def _outline(document: Document, schemas: list[Schema]) -> Schema:
    """A short schema of the answer, with at most MAX_FIELDS fields, those nearest the top first.

    Every object allows further properties, since some may have been left out.
    """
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
