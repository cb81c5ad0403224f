"""Whether a converted schema can be satisfied, and agrees with its own examples.

The functions that mend do so in place, on a schema that `gather` has just copied.
"""

import math
from collections.abc import Iterator
from itertools import permutations
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.formats.merging import intersection
from skills_app.core.schema.patterns import compile_pattern
from skills_app.core.schema.references import gather, target
from skills_app.core.schema.shapes import ALL_TYPES, type_of
from skills_app.core.schema.validator import Validator
from skills_app.core.schema.walk import Schema, as_schema, described, nodes_of, types_of, without
from skills_app.core.text import Text, shortened
from skills_app.core.values import jsontext
from skills_app.files.found import at

_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"})
_CHECKED_FORMATS = frozenset({"date", "date-time", "time", "email", "uri", "uuid", "ipv4", "ipv6", "hostname"})
_ABOUT_SCALARS = frozenset(
    {"type", "enum", "const", "format", "pattern", "minLength", "maxLength", "multipleOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
)
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_MAX_COMPARED_LEVELS = 3
_MAX_COMPARED_BRANCHES = 100


def drop_broken_patterns(whole: Schema) -> Iterator[Text]:
    for node in nodes_of(whole):
        try:
            compile_pattern(node.get("pattern", ""))
        except ValueError:
            pattern = shortened(node.pop("pattern"), 100)
            yield Text("The pattern {pattern} is not a regular expression, so it is not checked.", pattern=pattern)


def allow_overlaps(whole: Schema) -> None:
    """`oneOf` refuses a value that fits two branches. If one branch always fits another, `anyOf` was meant."""
    definitions = whole.get("$defs", {})
    for node in list(nodes_of(whole)):
        if "oneOf" in node and "anyOf" not in node:
            branches = [intersection(as_schema(branch), definitions) for branch in node["oneOf"]]
            pairs = permutations(branches[:_MAX_COMPARED_BRANCHES], 2)
            if any(_covers(wide, narrow, definitions, 0) for wide, narrow in pairs):
                node["anyOf"] = node.pop("oneOf")


def _covers(wide: Schema, narrow: Schema, definitions: Schema, level: int) -> bool:
    """Whether each value of `narrow` that has only its own properties fits `wide` too."""
    if level > _MAX_COMPARED_LEVELS:
        return wide == narrow

    def inner(one: Any, other: Any) -> bool:
        pair = (intersection(as_schema(each), definitions) for each in (one, other))
        return one == other or _covers(next(pair), next(pair), definitions, level + 1)

    def allows(keyword: str, value: Any) -> bool:
        if keyword == "type":
            return _types(narrow) <= _types(wide)
        if keyword == "required":
            return set(value) <= set(narrow.get("required", ()))
        if keyword == "properties":
            return all(inner(value[name], child) for name, child in narrow.get(keyword, {}).items() if name in value)
        if keyword == "additionalProperties" and value is False:
            return narrow.get("properties", {}).keys() <= wide.get("properties", {}).keys()
        if keyword == "items":
            return inner(value, narrow.get(keyword))
        if keyword == "enum":
            return keyword in narrow and all(option in value for option in narrow[keyword])
        return keyword in _ANNOTATIONS or bool(narrow.get(keyword) == value)

    return all(allows(keyword, value) for keyword, value in wide.items())


def mend_examples(parameters: Schema) -> Iterator[Text]:
    """Drop the examples and defaults that their own schema refuses, with a warning.

    If only `format` refuses one, the format is dropped instead, since an example shows what the server really takes.
    """
    definitions = parameters.get("$defs", {})
    for place, node in list(_named_nodes(parameters)):
        if "examples" not in node and node.get("default") is None:
            continue
        validator = _validator(node, definitions)
        shown = [*node.get("examples", ()), *([] if node.get("default") is None else [node["default"]])]
        refused = [value for value in shown if not validator.accepts(value)]
        if refused and node.get("format") in _CHECKED_FORMATS:
            lenient = _validator(without(node, "format"), definitions)
            if telling := [value for value in refused if value != "" and lenient.accepts(value)]:
                name = node.pop("format")
                node.update(described(node, f"A {name} such as {_shown(telling[0])}."))
                message = Text(
                    "Its example {value} is not a valid {format}, so the format is not checked.",
                    value=_shown(telling[0]),
                    format=name,
                )
                yield at(place, message)
                refused = [value for value in refused if not lenient.accepts(value)]
        if refused:
            if "default" in node and node["default"] in refused:
                del node["default"]
            if kept := [value for value in node.pop("examples", ()) if value not in refused]:
                node["examples"] = kept
            yield at(place, Text("Its schema refuses its own example or default, {value}.", value=_shown(refused[0])))


def refused_examples(schema: Schema, definitions: Schema, examples: list[Any]) -> Iterator[Text]:
    validator = _validator(schema, definitions) if examples else None
    for example in examples:
        if validator and (problems := validator.problems(example)):
            yield Text("The document's example of the body would be refused: {cause}", cause=problems[0].message)
            return


def _validator(node: Schema, definitions: Schema) -> Validator:
    return Validator(gather(node, lambda reference: target({"$ref": reference}, definitions)))


def _shown(value: Any) -> str:
    return shortened(jsontext.dumps(value), 100)


def _named_nodes(parameters: Schema) -> Iterator[tuple[str, Schema]]:
    """Each schema within the parameters, with the argument or the definition that it is part of."""
    for name, child in [*parameters["properties"].items(), *parameters.get("$defs", {}).items()]:
        yield from ((name, node) for node in nodes_of(child))


def check_satisfiable(parameters: Schema) -> Iterator[Text]:
    """Refuses parameters that no call can satisfy, and warns of optional ones that can never be given."""
    finder = _ContradictionFinder(parameters.get("$defs", {}))
    if reason := finder.fault([parameters]):
        raise Invalid(Text("No call can satisfy its schema. {reason}", reason=reason))
    for place, node in [("", parameters), *_named_nodes(parameters)]:
        if "properties" in node or "allOf" in node:
            for name, schemas in _properties(finder.parts([node])).items():
                if not any(schema is False for schema in schemas) and (reason := finder.fault(schemas)):
                    where = f"{place}.{name}" if place else name
                    yield Text("{name} can never be given. {reason}", name=where, reason=reason)


class _ContradictionFinder:
    """Finds contradictions. Where it cannot be sure, it finds none."""

    def __init__(self, definitions: Schema) -> None:
        self._definitions = definitions
        self._known: dict[tuple[int, ...], str] = {}

    def parts(self, schemas: list[Any]) -> list[Any]:
        parts, seen = list(schemas), set()
        for part in parts:
            parts += as_schema(part).get("allOf", ())
            if (reference := as_schema(part).get("$ref")) and reference not in seen:
                seen.add(reference)
                parts.append(self._definitions[reference.rpartition("/")[2]])
        return parts

    def fault(self, schemas: list[Any], trail: tuple[tuple[int, ...], ...] = ()) -> str:
        """Why no value can fit all these schemas, or empty.

        `trail` holds the enclosing schemas that require this value.
        """
        key = tuple(map(id, schemas))
        if key in trail:
            return Text("It must contain itself without end.")
        if key not in self._known and len(trail) < jsontext.MAX_DEPTH:
            self._known[key] = ""
            self._known[key] = self._fault(self.parts(schemas), (*trail, key))
        return self._known.get(key, "")

    def _fault(self, all_parts: list[Any], trail: tuple[tuple[int, ...], ...]) -> str:
        parts = [part for part in all_parts if isinstance(part, dict)]
        kinds = ALL_TYPES.intersection(*map(_types, parts))
        if not kinds or any(part is False or as_schema(part).get("not") in ({}, True) for part in all_parts):
            return Text("Its types exclude each other.")
        for part in parts:
            for branches in (part[keyword] for keyword in ("anyOf", "oneOf") if keyword in part):
                if all(self.fault([branch]) for branch in branches):
                    return self.fault([branches[0]])
        listing = next((part for part in parts if "enum" in part or "const" in part), None)
        if listing is not None:
            rules = [{key: part[key] for key in part.keys() & _ABOUT_SCALARS} for part in parts]
            options = listing["enum"] if "enum" in listing else [listing["const"]]
            only_typed = all(rule.keys() <= {"type", "enum"} for rule in rules)
            if only_typed and sum("enum" in rule for rule in rules) == 1:
                fits = any(type_of(option) in kinds for option in options)
            else:
                fits = any(map(Validator({"allOf": rules}).accepts, options))
            return "" if fits else Text("None of its listed values fits its other rules.")
        faults = []
        for kind in sorted(kinds, key=lambda kind: (kind in ("array", "object"), kind)):
            faults.append(self._fault_as(kind, parts, trail))
            if not faults[-1]:
                return ""
        return faults[0]

    def _fault_as(self, kind: str, parts: list[Schema], trail: tuple[tuple[int, ...], ...]) -> str:
        def each(keyword: str) -> list[Any]:
            return [part[keyword] for part in parts if keyword in part]

        crossed = Text("Its lower limit is above its upper limit.")
        if kind in ("integer", "number"):
            lows = [(low, False) for low in each("minimum")] + [(low, True) for low in each("exclusiveMinimum")]
            highs = [(high, False) for high in each("maximum")] + [(high, True) for high in each("exclusiveMaximum")]
            if kind == "integer":
                lows = [(math.floor(low) + 1 if is_open else math.ceil(low), False) for low, is_open in lows]
            empty = any(low > high or (low == high and (one or other)) for low, one in lows for high, other in highs)
            if empty:
                return crossed
            steps = [step for step in each("multipleOf") if isinstance(step, int)] if lows and highs else []
            if steps and min(highs)[0] // (step := math.lcm(*steps)) * step < max(lows)[0]:
                return Text("No multiple of {step} lies within its limits.", step=step)
            return ""
        if kind not in _SIZES:
            return ""
        least = max(each(f"min{_SIZES[kind]}"), default=0)
        if kind == "object":
            least = max(least, len({name for names in each("required") for name in names}))
        if any(least > most for most in each(f"max{_SIZES[kind]}")):
            return crossed
        if kind == "array" and least and not each("prefixItems"):
            listed = [len(part["enum"]) for part in self.parts(each("items")) if "enum" in as_schema(part)]
            if any(each("uniqueItems")) and least > min(listed, default=least):
                return Text("It needs more different items than it lists.")
            return self.fault(each("items"), trail)
        if kind == "object":
            properties = _properties(parts)
            for name in (name for names in each("required") for name in names if name in properties):
                if reason := self.fault(properties[name], trail):
                    return at(name, reason)
        return ""


def _properties(parts: list[Any]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for part in parts:
        for name, child in as_schema(part).get("properties", {}).items():
            found.setdefault(name, []).append(child)
    return found


def _types(schema: Schema) -> frozenset[str]:
    declared = frozenset(types_of(schema)) or ALL_TYPES
    return declared | {"integer"} if "number" in declared else declared
