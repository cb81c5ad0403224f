"""A skill's parameters for each provider, worked out once per definition."""

import weakref
from functools import cached_property
from typing import Any

from skills_app.core.definition.fields import Definition
from skills_app.core.formats import keys
from skills_app.core.formats.gemini import gemini_schema
from skills_app.core.formats.merging import object_root
from skills_app.core.formats.strict import strict_schema
from skills_app.core.formats.subset import DoesNotFit
from skills_app.core.schema.references import with_plain_references
from skills_app.core.schema.walk import Schema, as_schema, nodes_of, numeric_bounds, rewrite, types_of, without


class Parameters:
    def __init__(self, visible: Schema, whole: Schema) -> None:
        """`visible` is what the model may see. `whole` also has the bound arguments."""
        self.schema = with_plain_references(visible)
        if "draft-04" in str(whole.get("$schema")):
            self.schema = without(rewrite(self.schema, numeric_bounds), "$schema")
        self.aliases = keys.aliases(self.schema, whole)
        self.real_names = {alias: name for name, alias in self.aliases.items()}

    @cached_property
    def openai(self) -> Schema:
        return _with_array_items(object_root(self.schema))

    @cached_property
    def strict(self) -> tuple[Schema, set[str]] | None:
        try:
            return strict_schema(object_root(self.schema))
        except DoesNotFit:
            return None

    @cached_property
    def anthropic(self) -> Schema:
        refused = {n: a for n, a in self.aliases.items() if not keys.ANTHROPIC_KEY.fullmatch(n)}
        return _with_array_items(object_root(keys.renamed(self.schema, refused))) if refused else self.openai

    @cached_property
    def gemini(self) -> tuple[Schema, set[str]]:
        return gemini_schema(object_root(keys.renamed(self.schema, self.aliases)))


# A definition cannot be hashed, so this cache uses its `id`. An entry is removed when its definition is freed.
_cache: dict[int, Parameters] = {}


def parameters_of(definition: Definition) -> Parameters:
    identity = id(definition)
    if identity not in _cache:
        _cache[identity] = Parameters(definition.visible_parameters, definition.parameters)
        weakref.finalize(definition, _cache.pop, identity, None)
    return _cache[identity]


def restore_arguments(definition: Definition, arguments: dict[str, Any]) -> dict[str, Any]:
    """The model's arguments under the names that the author gave them."""
    parameters = parameters_of(definition)
    if not parameters.real_names:
        return arguments
    schema = parameters.schema
    return as_schema(keys.restored(arguments, [schema], schema.get("$defs", {}), parameters.real_names))


def _with_array_items(schema: Schema) -> Schema:
    """Gives every array a single `items` schema, which providers require. To save memory, it copies only if it must."""
    if any(_needs_items(node) for node in nodes_of(schema)):
        return as_schema(rewrite(schema, _with_items))
    return schema


def _needs_items(node: Schema) -> bool:
    return ("items" in node or "array" in types_of(node)) and not isinstance(node.get("items"), dict)


def _with_items(node: Schema) -> Schema:
    if not _needs_items(node):
        return node
    if isinstance(node.get("items"), list):
        rest = as_schema(node.get("additionalItems"))
        return {**without(node, "additionalItems"), "prefixItems": node["items"], "items": rest}
    return {**node, "items": {}}
