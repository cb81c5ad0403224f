"""A schema's top-level parameters as the rows of a form.

Saving starts from the original schema and changes only what was edited, so keywords that a row cannot show are kept.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from console.web.forms.editor import allowed_values
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext

TYPES = ("string", "integer", "number", "boolean", "array", "object")


@dataclass(frozen=True)
class Row:
    original: str = ""
    """The position of the property that this row shows, or empty for a new one."""
    name: str = ""
    type: str = "string"
    required: bool = False
    description: str = ""
    choices: str = ""
    other_keywords: list[str] = field(default_factory=list, compare=False)


def fits_rows(schema: Any) -> bool:
    return (
        isinstance(schema, dict)
        and isinstance(schema.get("properties", {}), dict)
        and isinstance(schema.get("required", []), list)
        and all(isinstance(name, str) for name in schema.get("required", []))
    )


def rows_of(schema: dict[str, Any]) -> list[Row]:
    required = schema.get("required", [])
    return [
        _row(str(position), name, child if isinstance(child, dict) else {}, name in required)
        for position, (name, child) in enumerate(schema.get("properties", {}).items())
    ]


def with_rows(schema: dict[str, Any], rows: list[Row]) -> dict[str, Any]:
    """The schema as the rows now describe it. A property whose row is gone is removed."""
    shown = rows_of(schema)
    rows = [row for row in rows if row.original or row.name or row.description]
    if rows == shown:
        return schema
    before = schema.get("properties", {})
    origins = {row.original: (row, name, child) for row, (name, child) in zip(shown, before.items(), strict=True)}
    properties: dict[str, Any] = {}
    needed = []
    for row in rows:
        old, name, child = origins.get(row.original, (Row(type=""), "", {}))
        name = name if row.name == old.name else row.name
        if name in properties or not (name or row == old):
            raise Invalid.about("parameters", Text("Give each parameter a name of its own."))
        properties[name] = child if row == old else _edited(child, old, row)
        needed += [name] if row.required else []
    kept = [name for name in schema.get("required", []) if name in needed or name not in before]
    required = kept + [name for name in needed if name not in kept]
    edited = schema | {"properties": properties, "required": required}
    return edited if required else {key: value for key, value in edited.items() if key != "required"}


def _row(original: str, name: str, child: dict[str, Any], required: bool) -> Row:
    declared = child.get("type")
    kind = declared if declared in TYPES else ""
    shown = {"description", "enum", "type" if kind else ""}
    return Row(
        original,
        one_line(name),
        kind,
        required,
        many_lines(str(child.get("description", ""))),
        allowed_values.spell(_enum(child), kind),
        [keyword for keyword in child if keyword not in shown],
    )


def _edited(child: Any, old: Row, row: Row) -> Any:
    changes: dict[str, Any] = {}
    if row.type != old.type:
        changes["type"] = row.type
    if row.description != old.description:
        changes["description"] = row.description
    if row.choices != old.choices or "type" in changes:
        changes["enum"] = allowed_values.read(row.choices, row.type, _enum(child), retyped="type" in changes)
    if not changes:
        return child
    merged = (child if isinstance(child, dict) else {}) | changes
    return {keyword: value for keyword, value in merged.items() if value or keyword not in changes}


def _enum(child: Any) -> list[Any]:
    values = child.get("enum") if isinstance(child, dict) else None
    return values if isinstance(values, list) else []


def one_line(text: str) -> str:
    """The text as it comes back from a browser's one-line input."""
    return re.sub(r"[\r\n]", "", jsontext.storable(text)).strip()


def many_lines(text: str) -> str:
    """The text as it comes back from a browser's text area."""
    return re.sub(r"\r\n?", "\n", jsontext.storable(text)).strip()
