"""Checks an expression when it is saved. It refuses only the parts that would fail for every possible value."""

from collections.abc import Collection, Mapping
from itertools import product
from typing import Any, NamedTuple

from skills_app.core.cel import functions, times
from skills_app.core.cel.syntax import Malformed, Node, parse
from skills_app.core.cel.values import (
    ANY_TYPE,
    TYPE_NAMES,
    EvaluationError,
    does_not_take,
    not_a_condition,
)
from skills_app.core.schema.shapes import Shape
from skills_app.core.text import Text

_FROM_SCHEMA = {"null": "null_type", "boolean": "bool", "array": "list", "object": "map", "string": "string"}
# To catch a bad constant, as in `x / 0`, `x.matches("(")` or an unknown time zone, the function is run once with this
# value in place of `x`.
_SAMPLE_OPERANDS: dict[str, Any] = {"matches": "", ".matches": "", "/": 1.0, "%": 1.0}
_SAMPLE_OPERANDS |= {f".{name}": times.EPOCH for name in times.TIMESTAMP_PARTS}


class _Inferred(NamedTuple):
    """The types that a part of the expression may have, and its schema if it is read from a variable."""

    types: frozenset[str]
    shape: Shape | None = None

    def __str__(self) -> str:
        return "dyn" if len(self.types) > 3 else " | ".join(sorted(self.types))


_ANYTHING = _Inferred(ANY_TYPE)


def _only(*types: str) -> _Inferred:
    return _Inferred(frozenset(types))


def _from_shape(shape: Shape | None) -> _Inferred:
    if shape is None or not shape.types:
        return _ANYTHING
    types = {_FROM_SCHEMA[name] for name in shape.types if name in _FROM_SCHEMA}
    if "integer" in shape.types or "number" in shape.types:
        types.add("int" if shape.is_integer else "double")
    return _Inferred(frozenset(types), shape)


def expression_problem(
    source: str | None, variables: Mapping[str, Shape | None], arguments: Collection[str] | None = None
) -> Text | None:
    """Why the condition cannot be used, or None. ``arguments`` are all the fields that ``args`` can have, if known."""
    try:
        scope = {name: _from_shape(shape) for name, shape in variables.items()}
        if source and "bool" not in _Checker(scope, arguments).of(parse(source)).types:
            raise Malformed(not_a_condition())
    except _UnknownName as error:
        return error.message
    except (Malformed, EvaluationError) as error:
        return Text("Not a valid CEL expression: {cause}", cause=error.message)
    return None


class _UnknownName(Malformed):
    """The expression is valid CEL, but names a variable or an argument that does not exist."""


class _Checker:
    def __init__(self, scope: dict[str, _Inferred], arguments: Collection[str] | None) -> None:
        self._scope, self._arguments = scope, arguments

    def of(self, node: Node) -> _Inferred:
        if (path := node.path()) and path[0] not in self._scope:
            if ".".join(path) in ANY_TYPE:
                return _only("type")
            raise _UnknownName(Text("{name} is unknown here. Use {known}.", name=path[0], known=", ".join(self._scope)))
        if node.form == "loop":
            return self._loop(node)
        parts = [self.of(part) for part in node.parts]
        match node.form:
            case "literal":
                return _only(TYPE_NAMES[type(node.value)])
            case "name":
                return self._scope[node.value]
            case "field" | "has":
                return self._field(node, parts[0])
            case "index":
                _require(parts[0], "[]", "list", "map")
                return _item_of(parts[0])
            case "list" | "map":
                return _only(node.form)
            case "call":
                return _call(node, parts)
            case "?:":
                _require(parts[0], "?:", "bool")
                return _Inferred(parts[1].types | parts[2].types)
            case "in":
                _require(parts[1], "in", "list", "map")
            case "&&" | "||":
                for part in parts:
                    _require(part, node.form, "bool")
        return _only("bool")

    def _field(self, node: Node, holder: _Inferred) -> _Inferred:
        _require(holder, f".{node.value}", "map")
        if self._arguments is not None and node.parts[0].path() == ("args",) and node.value not in self._arguments:
            raise _UnknownName(Text("{name} is not one of the parameters.", name=node.value))
        return _only("bool") if node.form == "has" else _from_shape(holder.shape and holder.shape.child(node.value))

    def _loop(self, node: Node) -> _Inferred:
        macro, variable = node.value
        collection = self.of(node.parts[0])
        _require(collection, f".{macro}", "list", "map")
        item = _item_of(collection)
        inside = _Checker(self._scope | {variable: item}, None if variable == "args" else self._arguments)
        bodies = [inside.of(part) for part in node.parts[1:]]
        for condition in bodies[:-1] if macro == "map" else bodies:
            _require(condition, macro, "bool")
        return _only("list" if macro in ("map", "filter") else "bool")


def _item_of(items: _Inferred) -> _Inferred:
    """What one item may be. That is known only for a list whose items all have the same schema."""
    shape = items.shape if items.types == {"list"} else None
    return _from_shape(shape.child(0)) if shape and shape.child(0) is shape.child(2**31) else _ANYTHING


def _require(known: _Inferred, name: str, *types: str) -> None:
    if known.types.isdisjoint(types):
        raise Malformed(does_not_take(name, [str(known)]))


def _call(node: Node, parts: list[_Inferred]) -> _Inferred:
    name = node.value
    if name not in functions.FUNCTIONS:
        raise Malformed(Text("there is no function called {name}", name=name))
    overloads = functions.FUNCTIONS[name]
    candidates = product(*(part.types for part in parts)) if len(parts) <= 2 else ()
    gives = {overloads[types].gives for types in candidates if types in overloads}
    if not gives:
        raise Malformed(does_not_take(name, list(map(str, parts))))
    constants = [part.value for part in node.parts if part.form == "literal"]
    if len(constants) == len(parts):
        functions.call(name, constants)
    elif name in _SAMPLE_OPERANDS and len(parts) == 2 and node.parts[1].form == "literal":
        functions.call(name, [_SAMPLE_OPERANDS[name], node.parts[1].value])
    return _Inferred(frozenset(gives))
