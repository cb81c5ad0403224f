"""The steps that OpenAI's strict mode and Gemini share, since each accepts only a small subset of JSON Schema."""

from dataclasses import dataclass, field
from typing import Any

from skills_app.core.formats.merging import CHOICES, alternatives, intersection, one_object
from skills_app.core.schema.shapes import type_of
from skills_app.core.schema.walk import Schema, as_schema, described, item_shapes, types_of, without
from skills_app.core.values import jsontext

ANNOTATIONS = ("title", "description")
MAX_NODES = 5000

# If a provider lacks one of these, it is written into the description instead.
_MOVED_TO_DESCRIPTION = (
    *("enum", "format", "pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "default"),
)
# These are too complex for a description, so the model is not told of them.
_DROPPED = (
    *("not", "if", "dependentRequired", "dependentSchemas", "dependencies"),
    *("contains", "propertyNames", "patternProperties", "prefixItems"),
)
# For a schema with no `type`: the keywords that show which type was meant.
_IMPLIED_BY = {
    "object": ("properties", "additionalProperties", "required"),
    "array": ("items", "prefixItems"),
    "string": ("pattern", "format", "minLength", "maxLength"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}


class DoesNotFit(Exception):
    """The provider's subset cannot express the schema, or the result would be too large."""


@dataclass
class Conversion:
    """One conversion of a schema. `lost` collects the keywords that it had to leave out."""

    definitions: Schema
    lost: set[str] = field(default_factory=set)
    nodes: int = 0

    def simplified(self, node: Schema) -> Schema:
        """The node with its `$ref` and `allOf` merged in. The result has either a `type` or an `anyOf`."""
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise DoesNotFit
        node = intersection(node, self.definitions)
        if branches := alternatives(node):
            if "properties" not in node:
                return _spread(node, branches)
            self.lost.update(keyword for keyword in CHOICES if keyword in node)
            node = one_object(node, self.definitions)
        if "const" in node:
            node = {**without(node, "const"), "enum": [node["const"]]}
        if types := types_of(node) or _implied_types(node):
            return {**node, "type": types[0] if len(types) == 1 else types}
        scalars = [{"type": name} for name in ("string", "number", "boolean")]
        return {**annotations_of(node), "anyOf": scalars}

    def keeping(self, node: Schema, accepted: Schema) -> Schema:
        """`accepted`, with the node's other constraints moved into its description."""
        left = [keyword for keyword in _MOVED_TO_DESCRIPTION if keyword in node.keys() - accepted.keys()]
        self.lost.update(keyword for keyword in left if keyword != "default")
        self.lost.update(keyword for keyword in _DROPPED if keyword in node)
        remark = ", ".join(f"{keyword}: {jsontext.dumps(node[keyword])}" for keyword in left)
        return described(accepted, f"({remark})" if remark else "")


def annotations_of(node: Schema) -> Schema:
    return {keyword: node[keyword] for keyword in ANNOTATIONS if keyword in node}


def item_of(node: Schema) -> Schema:
    """One schema for all of an array's items. For a tuple, it accepts what any of the positions would."""
    shapes = item_shapes(node)
    return {"anyOf": shapes} if len(shapes) > 1 else as_schema(next(iter(shapes), None))


def _spread(node: Schema, branches: list[Schema]) -> Schema:
    """Moves the constraints that stand beside an `anyOf` into each of its branches."""
    shared = without(node, *CHOICES, *ANNOTATIONS, "default", "$defs")
    if shared.keys() & {"type", "items", "required"}:
        branches = [{"allOf": [branch, shared]} for branch in branches]
    return {**annotations_of(node), "anyOf": branches}


def _implied_types(node: Schema) -> list[str]:
    values: list[Any] = node.get("enum", [])
    if values:
        return list(dict.fromkeys(map(type_of, values)))
    return [name for name, hints in _IMPLIED_BY.items() if any(hint in node for hint in hints)][:1]
