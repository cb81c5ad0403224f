"""An OpenAPI document's references and schemas, as JSON Schema 2020-12."""

from collections import Counter
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.schema.references import PREFIX, gather
from skills_app.core.schema.shapes import follow_pointer
from skills_app.core.schema.walk import Schema, as_schema, nodes_of, numeric_bounds, rewrite, without
from skills_app.core.text import Text
from skills_app.files.documents import mapping, yes_or_no
from skills_app.files.schema_json import tidied_node

_ONLY_FOR_OPENAPI = ("nullable", "x-nullable", "example", "xml", "externalDocs", "discriminator", "$schema")
_MAX_INLINED_LEVELS = 4


class Document:
    def __init__(self, content: dict[str, Any]) -> None:
        self.content = content
        self._schemas: dict[str, Any] = {}

    def resolved(self, value: Any, what: str) -> dict[str, Any]:
        """A path item, parameter or body, with any chain of references followed."""
        seen = set()
        node = mapping(value, what)
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise Invalid(Text("$ref {reference} leads back to itself.", reference=reference))
            seen.add(reference)
            node = {**mapping(self._at(reference), reference), **without(node, "$ref")}
        return node

    def standalone(self, parts: dict[str, Schema]) -> Schema:
        """The parts of a request as one object schema, with the components that they use under `$defs`."""
        properties = {name: rewrite(schema, self._converted) for name, schema in parts.items()}
        return gather({"properties": properties}, self._component)

    def _component(self, reference: str) -> Any:
        if reference not in self._schemas:
            self._schemas[reference] = rewrite(self._at(reference), self._converted)
        return self._schemas[reference]

    def _at(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            raise Invalid(Text("$ref {reference} is outside this document and is never fetched.", reference=reference))
        try:
            return follow_pointer(self.content, reference)
        except LookupError:
            raise Invalid(Text("$ref {reference} points to nothing.", reference=reference)) from None

    def _converted(self, written: Schema) -> Schema:
        node = {
            key: value
            for key, value in tidied_node(written).items()
            if key not in _ONLY_FOR_OPENAPI and key[:2] != "x-"
        }
        if node.get("type") == "file":
            node |= {"type": "string", "format": "binary"}
        if isinstance(written.get("example"), str | int | float) and "examples" not in node:
            node["examples"] = [written["example"]]
        if not isinstance(node.get("examples", []), list):
            del node["examples"]
        if "discriminator" in written and "oneOf" in node and "anyOf" not in node:
            # A discriminator picks the branch, so the branches themselves may overlap.
            node["anyOf"] = node.pop("oneOf")
        node = numeric_bounds(self._for_requests(node))
        return _nullable(node) if yes_or_no(written.get("nullable", written.get("x-nullable"))) else node

    def _for_requests(self, node: Schema) -> Schema:
        """A read-only property is never sent, even where it is required."""
        properties = mapping(node.get("properties"), "properties")
        unsent = [name for name, shape in properties.items() if self._is_read_only(as_schema(shape))]
        if isinstance(node.get("required"), bool):
            node = without(node, "required")
        if not unsent:
            return node
        result = {**node, "properties": without(properties, *unsent)}
        if isinstance(node.get("required"), list):
            result["required"] = [name for name in node["required"] if name not in unsent]
        return result

    def _is_read_only(self, shape: Schema) -> bool:
        reference = shape.get("$ref")
        target = as_schema(self._at(reference)) if isinstance(reference, str) else {}
        return shape.get("readOnly", target.get("readOnly")) is True


def readable(schema: Schema) -> Schema:
    """The schema with each definition that is used once written in place, where models read it best."""
    definitions = schema.get("$defs", {})
    if not definitions:
        return schema

    def lookup(reference: str) -> Any:
        return definitions[reference.removeprefix(PREFIX)]

    uses = Counter(node.get("$ref") for node in nodes_of(gather(schema, lookup)))

    def inlined(part: Any, level: int) -> Any:
        def in_place(node: Schema) -> Schema:
            if "$ref" not in node or not node.keys() <= {"$ref", "description", "title", "default", "examples"}:
                return node
            target = lookup(node["$ref"])
            small = target.get("type") in ("string", "integer", "number", "boolean") and "enum" not in target
            once = small or uses[node["$ref"]] == 1
            return {**inlined(target, level + 1), **without(node, "$ref")} if once else node

        return rewrite(part, in_place) if level < _MAX_INLINED_LEVELS else part

    return gather(inlined(without(schema, "$defs"), 0), lookup)


def _nullable(node: Schema) -> Schema:
    if isinstance(node.get("type"), str) and not node.keys() & {"$ref", "allOf", "anyOf", "oneOf"}:
        allowed = node.get("enum")
        enum = {"enum": [*allowed, None]} if isinstance(allowed, list) and None not in allowed else {}
        return {**node, "type": [node["type"], "null"], **enum}
    told: Schema = {key: node[key] for key in ("title", "description", "default") if key in node}
    rest = without(node, *told)
    # Generators write "or null" as a branch that says nothing but `nullable`.
    return {**told, "anyOf": [rest, {"type": "null"}]} if rest else told or {"type": "null"}
