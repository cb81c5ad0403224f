"""The schemas of a request, as JSON Schema 2020-12 that stands alone."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from skills_app.core.schema.references import PREFIX, gather
from skills_app.core.schema.walk import (
    HOLDS_NAMED_SCHEMAS,
    HOLDS_SCHEMAS,
    Schema,
    as_schema,
    nodes_of,
    rewrite,
    without,
)
from skills_app.files.documents import mapping, yes_or_no
from skills_app.files.openapi import composition
from skills_app.files.openapi.composition import Subtype, listed, parts_of, properties_of, tag_name
from skills_app.files.openapi.document import Document
from skills_app.files.openapi.keywords import modern, nullable

TAG = "x-discriminator"
"""A temporary keyword on the `anyOf` of a base schema's subtypes. It names the discriminator's property.

`readable` removes it, once the arguments have been laid out.
"""

_MAX_INLINED_LEVELS = 4
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "then", "else")


class _Use(NamedTuple):
    """The context in which a schema is used: what the other schemas that apply to the same value mean for this one."""

    unsent: frozenset[str] = frozenset()
    """Read-only properties, which are never sent, even where they are required."""
    beside: frozenset[str] = frozenset()
    """Properties that the others declare, and that `additionalProperties: false` cannot have meant to forbid."""
    chosen: frozenset[str] = frozenset()
    """Base schemas whose subtype is already chosen. Here they stand only for their own properties, not for a choice."""


class Schemas:
    """Converts each component once for each way in which it is used."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._uses: dict[str, tuple[str, _Use]] = {}
        self._names: dict[tuple[str, _Use], str] = {}
        self._converted: dict[str, Any] = {}

    def standalone(self, parts: dict[str, Schema]) -> Schema:
        """The parts of a request as one object schema, with the components that they use under `$defs`."""
        properties = {name: self._convert(schema, _Use()) for name, schema in parts.items()}
        return gather({"properties": properties}, self._component)

    @cached_property
    def _heirs(self) -> composition.Heirs:
        return composition.heirs_in(self._document)

    def _component(self, name: str) -> Any:
        if name not in self._converted:
            place, use = self._uses[name]
            self._converted[name] = self._convert(self._document.at(place), use, place)
        return self._converted[name]

    def _reference(self, written: str, use: _Use) -> str:
        """A name for the target as it is used here. Uses that would convert it in the same way share one name."""
        place = composition.real_place(self._document, written)
        if use != _Use():
            parts = parts_of(self._document, {"$ref": place})
            members = set(map(id, parts))
            own = frozenset(properties_of(self._document, parts))
            named = {*own, *(str(name) for part in parts for name in _required(part))}
            chooses = any(tag_name(part) or "oneOf" in part or "anyOf" in part for part in parts)
            closed = any(part.get("additionalProperties") is False for part in parts)
            use = _Use(
                (use.unsent if chooses else use.unsent & named) - composition.read_only_names(self._document, parts),
                use.beside - own if closed or (chooses and not use.chosen) else frozenset(),
                frozenset(each for each in use.chosen if id(self._document.at(each)) in members),
            )
        if (place, use) not in self._names:
            name = place if use == _Use() else f"{len(self._names)}/{place}{'_own' if place in use.chosen else ''}"
            self._names[place, use], self._uses[name] = name, (place, use)
        return self._names[place, use]

    def _convert(self, written: Any, use: _Use, place: str = "") -> Any:
        if isinstance(written, list):
            return [self._convert(each, use) for each in written]
        if not isinstance(written, dict):
            return {} if written is None else written
        written = composition.with_own_discriminator(written)
        if "allOf" in written and place in self._heirs and place not in use.chosen:
            written = composition.with_inherited_discriminator(self._document, self._heirs, written, place)
        node = modern(written)
        if "properties" in node:
            node["properties"] = mapping(self._document.followed(node["properties"]), "properties")
        parts = parts_of(self._document, written) if "allOf" in node or "properties" in node else []
        use = _Use(
            use.unsent | composition.read_only_names(self._document, parts),
            use.beside.union(properties_of(self._document, parts)),
            use.chosen | self._ancestors(written, place),
        )
        chooses = bool(tag_name(written)) and place not in use.chosen
        found = composition.subtypes(self._document, self._heirs, written, place) if chooses else []
        if found and "oneOf" not in node and "anyOf" not in node:
            node = self._choice_of_subtypes(written, found, use, place)
        else:
            if place in use.chosen:
                node = without(node, "oneOf", "anyOf")
            node = self._with_children(self._sendable(node, use), use)
            if chooses:
                node = self._with_tagged_branches(node, written, found, use)
        return nullable(node) if yes_or_no(written.get("nullable", written.get("x-nullable"))) else node

    def _with_children(self, node: Schema, use: _Use) -> Schema:
        result = dict(node)
        for keyword, value in node.items():
            inner = use if keyword in _SAME_VALUE else _Use()
            if keyword == "$ref" and isinstance(value, str):
                result[keyword] = self._reference(value, use)
            elif keyword in HOLDS_SCHEMAS:
                result[keyword] = self._convert(value, inner)
            elif keyword in HOLDS_NAMED_SCHEMAS and isinstance(value, dict):
                result[keyword] = {name: self._convert(each, inner) for name, each in value.items()}
        return result

    def _with_tagged_branches(self, node: Schema, written: Schema, found: list[Subtype], use: _Use) -> Schema:
        """A discriminator picks the branch, so the branches themselves may overlap."""
        keyword = "oneOf" if "oneOf" in node else "anyOf"
        if not isinstance(node.get(keyword), list) or ("oneOf" in node and "anyOf" in node):
            return node
        tagged = [self._branch(tag_name(written), each, use) for each in found]
        inline = [branch for branch in node[keyword] if "$ref" not in as_schema(branch)]
        return without(node, keyword) | {"anyOf": [*tagged, *inline]}

    def _branch(self, tag: str, subtype: Subtype, use: _Use) -> Schema:
        if subtype.unless and tag not in use.unsent:
            reference = self._reference(subtype.reference, use._replace(beside=use.beside | {tag}))
            return {"$ref": reference, "properties": {tag: {"not": {"enum": subtype.unless}}}}
        if not subtype.tags or tag in use.unsent:
            return {"$ref": self._reference(subtype.reference, use)}
        reference = self._reference(subtype.reference, use._replace(beside=use.beside | {tag}))
        return {"$ref": reference, "properties": {tag: {"enum": subtype.tags}}, "required": [tag]}

    def _choice_of_subtypes(self, base: Schema, found: list[Subtype], use: _Use, place: str) -> Schema:
        """A base schema stands for any one of its subtypes."""
        tag, use = tag_name(base), use._replace(chosen=use.chosen | {place} - {""})
        # Each subtype stands for itself alone, since its own heirs are among the branches too.
        leaves = {
            each.reference for each in found if each.reference in self._heirs and not self._chooses(each.reference)
        }
        branches = [self._branch(tag, each, use._replace(chosen=use.chosen | leaves)) for each in found]
        if not place:
            own = self._convert(without(base, "discriminator", "nullable", "x-nullable"), use)
            return {**own, "anyOf": branches, TAG: tag}
        for branch, subtype in zip(branches, found, strict=True):
            if not self._is_made_of(subtype.reference, place):
                branch["allOf"] = [{"$ref": self._reference(place, use)}]
        told = {key: value for key, value in modern(base).items() if key in ("title", "description")}
        return {**told, "anyOf": branches, TAG: tag}

    def _chooses(self, place: str) -> bool:
        schema = composition.with_own_discriminator(as_schema(self._document.at(place)))
        return bool(tag_name(schema) or schema.keys() & {"oneOf", "anyOf"})

    def _is_made_of(self, place: str, other: str) -> bool:
        return any(part is self._document.at(other) for part in parts_of(self._document, {"$ref": place}))

    def _sendable(self, node: Schema, use: _Use) -> Schema:
        node = dict(node)
        if "required" in node:
            node["required"] = [name for name in node["required"] if name not in use.unsent]
        if "properties" in node:
            node["properties"] = without(node["properties"], *use.unsent)
        if node.get("additionalProperties") is False and "patternProperties" not in node:
            branches = [*listed(node, "oneOf"), *listed(node, "anyOf")]
            offered = properties_of(self._document, [p for each in branches for p in parts_of(self._document, each)])
            own = node.get("properties", {})
            if others := sorted({*use.beside, *offered, *node.get("required", ())} - use.unsent - own.keys()):
                node["properties"] = own | {name: {} for name in others}
        return node if node.get("required") else without(node, "required")

    def _ancestors(self, written: Schema, place: str) -> set[str]:
        """The schemas that this one inherits from and is a subtype of."""
        if not place or "allOf" not in written:
            return set()
        references = (part["$ref"] for part in parts_of(self._document, written) if "$ref" in part)
        found = set()
        for parent in {composition.real_place(self._document, reference) for reference in references}:
            schema = as_schema(self._document.at(parent))
            branches = [each["$ref"] for each in listed(schema, "oneOf") or listed(schema, "anyOf") if "$ref" in each]
            if branches:
                if place in (composition.real_place(self._document, branch) for branch in branches):
                    found.add(parent)
            elif any(map(tag_name, parts_of(self._document, schema))):
                found.add(parent)
        return found


def _required(node: Schema) -> list[Any]:
    return node["required"] if isinstance(node.get("required"), list) else []


def readable(schema: Schema) -> Schema:
    """The schema with each definition that is used once written in place, where models read it best."""
    definitions = schema.get("$defs", {})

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

    result = gather(inlined(without(schema, "$defs"), 0), lookup)
    for node in nodes_of(result):
        node.pop(TAG, None)
    return result
