"""A `Shape` says what a schema expects at one place in a value, after following `$ref`, `allOf`, `anyOf` and `oneOf`.

For example, `Shapes(schema).root.child("items").child(0).types` gives the types allowed for `items[0]`.

Only the validator decides whether a value is valid. When in doubt, a shape allows more than the schema does. So a
value whose type is not in `types` is certainly wrong, and it is safe to repair.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

from skills_app.core import budget
from skills_app.core.caches import cached_property
from skills_app.core.schema.patterns import compile_pattern, matches

ALL_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    Decimal: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def type_of(value: Any) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return _TYPE_NAMES.get(type(value), "string")


def follow_pointer(root: Any, reference: str) -> Any:
    """The target of a reference such as ``#/$defs/Address``, or LookupError."""
    target = root
    for escaped in unquote(reference).split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list) and step.isdecimal():
            target = target[int(step)]
        elif isinstance(target, dict):
            target = target[step]
        else:
            raise LookupError(reference)
    return target


def is_pointer(reference: Any) -> bool:
    return isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))


class Shapes:
    """The shapes of one schema. Each is made only once, so that a recursive schema has a finite number of them."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self.anything = Shape(self, {})
        self._made: dict[Any, Shape] = {}
        # For each property that the schema names, what each shape says about it. Many shapes share their parts.
        self.said_about: defaultdict[str, dict[Shape, Shape | None]] = defaultdict(dict)
        self.root = self.of(schema)

    def of(self, schema: Any) -> "Shape":
        if not isinstance(schema, dict):
            return self.anything
        if id(schema) not in self._made:
            self._made[id(schema)] = Shape(self, schema)
        return self._made[id(schema)]

    def combine(self, keyword: str, shapes: Sequence["Shape | None"]) -> "Shape | None":
        """One shape for `allOf` or `anyOf` these. None if there are none."""
        members = tuple(dict.fromkeys(shape for shape in shapes if shape))
        if len(members) < 2:
            return members[0] if members else None
        if (keyword, members) not in self._made:
            self._made[keyword, members] = self.of({keyword: [each.schema for each in members]})
        return self._made[keyword, members]


class Shape:
    def __init__(self, shapes: Shapes, schema: dict[str, Any]) -> None:
        self._shapes = shapes
        self.schema = schema

    @cached_property
    def _parts(self) -> list["Shape"]:
        """The shapes that a value here must also match: those of `allOf` and `$ref`."""
        schemas = list(self.schema.get("allOf", ()))
        if is_pointer(reference := self.schema.get("$ref", "")):
            try:
                schemas.append(follow_pointer(self._shapes.schema, reference))
            except LookupError:  # It is relative to a nested `$id`, which only the validator follows.
                schemas.append(True)
        return [self._shapes.of(schema) for schema in schemas]

    @cached_property
    def _choices(self) -> list[list["Shape"]]:
        """Groups of alternatives, as from `anyOf`. A value here must match at least one shape in each group."""
        groups = [self.schema[key] for key in ("anyOf", "oneOf") if key in self.schema]
        if "if" in self.schema:
            groups.append([self.schema.get("then"), self.schema.get("else")])
        dependents = self.schema.get("dependentSchemas", self.schema.get("dependencies", {}))
        groups += [[dependent, True] for dependent in dependents.values()]
        return [[self._shapes.of(schema) for schema in group] for group in groups]

    @cached_property
    def _related(self) -> list["Shape"]:
        """This shape, its parts and its alternatives, and theirs in turn: every shape that describes this place."""
        relatives = [*self._parts, *(shape for group in self._choices for shape in group)]
        related = [each for one in dict.fromkeys(relatives) for each in one._related]
        budget.spend(len(related) // 10)
        return list(dict.fromkeys([self, *related]))

    def says(self, keyword: str) -> Iterator[Any]:
        """Each value that the keyword has here, including in alternatives that may not apply."""
        return (shape.schema[keyword] for shape in self._related if keyword in shape.schema)

    @cached_property
    def types(self) -> frozenset[str]:
        declared = self.schema.get("type", ALL_TYPES)
        types = frozenset([declared] if isinstance(declared, str) else declared)
        if "number" in types:
            types |= {"integer"}
        if "enum" in self.schema:
            types &= set(map(type_of, self.schema["enum"]))
        if "const" in self.schema:
            types &= {type_of(self.schema["const"])}
        for part in self._parts:
            types &= part.types
        for group in self._choices:
            types &= {name for shape in group for name in shape.types}
        return types

    @cached_property
    def is_integer(self) -> bool:
        """Whether numbers here are declared to be integers. `{"type": "number", "enum": [1, 2]}` does not count."""
        declared = {name for said in self.says("type") for name in ([said] if isinstance(said, str) else said)}
        return "number" not in self.types and ("integer" in declared or "number" not in declared)

    @cached_property
    def required(self) -> frozenset[str]:
        names = set(self.schema.get("required", ())).union(*(p.required for p in self._parts))
        for group in self._choices:
            if objects := [shape.required for shape in group if "object" in shape.types]:
                names |= frozenset.intersection(*objects)
        return frozenset(names)

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        """Every property that is named here, in the author's order."""
        names = [name for key in ("properties", "required") for of in self.says(key) for name in of]
        shapes = self._shapes
        return {name: self._child(name, shapes.said_about[name]) or shapes.anything for name in dict.fromkeys(names)}

    @cached_property
    def is_open(self) -> bool:
        """Whether the schema explicitly allows other properties. Leaving out `additionalProperties` does not count."""
        said = [*self.says("additionalProperties"), *self.says("unevaluatedProperties")]
        return any(schema is not False for schema in said)

    def admits(self, name: str) -> bool:
        return (
            name in self.properties
            or self.is_open
            or any(_matching(patterns, name) for patterns in self.says("patternProperties"))
        )

    def child(self, step: str | int) -> "Shape":
        """The shape of one property or one item."""
        if isinstance(step, str):
            return self.properties.get(step) or self._child(step, {}) or self._shapes.anything
        return self._items[min(step, len(self._items) - 1)]

    @cached_property
    def _items(self) -> list["Shape"]:
        """One shape for each fixed position, then one for all later items."""
        tuples = [*self.says("prefixItems"), *self.says("items")]
        fixed = max((len(each) for each in tuples if isinstance(each, list)), default=0)
        return [self._child(index, {}) or self._shapes.anything for index in range(fixed + 1)]

    def _child(self, step: str | int, seen: "dict[Shape, Shape | None]") -> "Shape | None":
        """`seen` remembers each shape's answer, because references can reach one shape by millions of routes."""
        budget.spend(2)
        if self in seen:
            return seen[self]
        combine = self._shapes.combine
        found: list[Shape | None] = [self._shapes.of(schema) for schema in self._own(step)]
        found += [part._child(step, seen) for part in self._parts]
        for group in self._choices:
            found.append(combine("anyOf", [shape._child(step, seen) for shape in group]))
        seen[self] = combine("allOf", found)
        return seen[self]

    def _own(self, step: str | int) -> list[Any]:
        """The schemas that this shape itself gives the property or item, leaving aside its parts and alternatives."""
        schema = self.schema
        if isinstance(step, int):
            fixed, rest = schema.get("prefixItems", []), schema.get("items")
            if isinstance(rest, list):
                fixed, rest = rest, schema.get("additionalItems")
            found = [fixed[step] if step < len(fixed) else rest]
        elif step in schema.get("properties", ()):
            return [schema["properties"][step]]
        else:
            found = _matching(schema.get("patternProperties", {}), step)
            found = found or [schema.get("additionalProperties")]
        return [each for each in found if isinstance(each, dict)]


def _matching(patterns: dict[str, Any], name: str) -> list[Any]:
    try:
        return [patterns[each] for each in patterns if matches(compile_pattern(each), name)]
    except ValueError:  # The time budget for patterns ran out.
        return []
