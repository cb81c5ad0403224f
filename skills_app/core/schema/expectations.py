"""Words for what a schema expects, written for a model that must correct its call.

They never repeat the value that was sent. The model already has it, and it may be too sensitive for the log.
"""

import math
from functools import reduce
from typing import Any

from skills_app.core.schema.shapes import ALL_TYPES, Shape, type_of
from skills_app.core.text import Text
from skills_app.core.values.jsontext import dumps
from skills_app.core.values.merge import same

MAX_OPTIONS = 30
TYPE_WORDS = {
    "string": Text("a string"),
    "integer": Text("an integer"),
    "number": Text("a number"),
    "boolean": Text("true or false"),
    "array": Text("an array"),
    "object": Text("an object"),
    "null": Text("null"),
}
_SENT_WORDS = TYPE_WORDS | {"number": Text("a fraction"), "boolean": Text("a boolean")}
_LIMITS = {
    "minimum": Text("must be at least {limit}"),
    "maximum": Text("must be at most {limit}"),
    "exclusiveMinimum": Text("must be greater than {limit}"),
    "exclusiveMaximum": Text("must be less than {limit}"),
    "multipleOf": Text("must be a multiple of {limit}"),
    "minLength": Text("must have at least {limit} character(s)"),
    "maxLength": Text("must have at most {limit} character(s)"),
    "minItems": Text("must have at least {limit} item(s)"),
    "maxItems": Text("must have at most {limit} item(s)"),
    "additionalItems": Text("must have at most {limit} item(s)"),
    "minProperties": Text("must have at least {limit} field(s)"),
    "maxProperties": Text("must have at most {limit} field(s)"),
    "const": Text("must be {limit}"),
    "format": Text("must be a valid {limit}"),
    "not": Text("must not match {limit}"),
}
_PLAIN = {
    "required": Text("is required"),
    "pattern": Text("must match the pattern"),
    "uniqueItems": Text("must not repeat an item"),
    "falseSchema": Text("is not allowed"),
    "unevaluatedItems": Text("has more items than are allowed"),
    "propertyNames": Text("has a field whose name is not allowed"),
    "oneOf": Text("must match exactly one of the forms in the schema"),
    "anyOf": Text("must match one of the forms in the schema"),
}
_FORMAT_EXAMPLES = {
    "date": "2025-01-31",
    "date-time": "2025-01-31T09:30:00+08:00",
    "time": "09:30:00+08:00",
    "duration": "P3DT4H",
    "email": "name@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/page",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


def expectation(keyword: str, detail: Any, shape: Shape, sent: Any) -> Text:
    """The end of a sentence that starts with the field's name."""
    if keyword in _LIMITS:
        return Text(_LIMITS[keyword].template, limit=detail if keyword == "format" else _short(detail))
    if keyword == "type":
        return Text("must be {wanted}, not {sent}", wanted=_types(frozenset(detail)), sent=_SENT_WORDS[type_of(sent)])
    if keyword == "enum":
        return _one_of(list({dumps(each): each for options in shape.says("enum") for each in options}.values()))
    if keyword == "pattern" and (patterns := list(shape.says("pattern"))):
        return Text("must match the pattern {pattern}", pattern=" and ".join(patterns))
    if keyword == "required" and shape.types != ALL_TYPES:
        return Text("is required ({types})", types=_types(shape.types))
    return _PLAIN.get(keyword) or Text("does not satisfy the schema's {keyword}", keyword=keyword)


def _one_of(options: list[Any]) -> Text:
    listed, rest = ", ".join(map(_short, options[:MAX_OPTIONS])), len(options) - MAX_OPTIONS
    if rest > 0:
        return Text("must be one of {options} or the {rest} others in the schema", options=listed, rest=rest)
    return Text("must be one of {options}", options=listed) if options else Text("must be one of the listed values")


def example(shape: Shape, depth: int = 0, refused: Any = None) -> Any:
    """An example value, taken from the schema if it has one. None if no valid one can safely be made up."""
    given = [
        *(each for group in shape.says("examples") if isinstance(group, list) for each in group),
        *shape.says("example"),
        *shape.says("const"),
        *(option for options in shape.says("enum") for option in options[:2]),
        *shape.says("default"),
        *(_FORMAT_EXAMPLES.get(name) for name in shape.says("format")),
    ]
    usable = (each for each in given if each is not None and type_of(each) in shape.types and not same(each, refused))
    found = next(usable, None)
    if found is not None or shape.types == ALL_TYPES or depth > 2:
        return found
    invented = _invented(shape, depth)
    return None if same(invented, refused) else invented


def _invented(shape: Shape, depth: int) -> Any:
    if "integer" in shape.types:
        return _number(shape)
    if "boolean" in shape.types:
        return True
    if "array" in shape.types:
        item = example(shape.child(0), depth + 1)
        return None if item is None else [item] * min(3, max([1, *shape.says("minItems")]))
    if "object" in shape.types:
        names = [name for name in shape.properties if name in shape.required]
        fields = {name: example(shape.child(name), depth + 1) for name in names[:8]}
        return None if not fields or None in fields.values() else fields
    constrained = [*shape.says("pattern"), *shape.says("format")]
    fits = max([0, *shape.says("minLength")]) <= 4 <= min([4, *shape.says("maxLength")])
    return "text" if "string" in shape.types and fits and not constrained else None


def _number(shape: Shape) -> Any:
    above = [math.floor(limit) + 1 for limit in shape.says("exclusiveMinimum")]
    below = [math.ceil(limit) - 1 for limit in shape.says("exclusiveMaximum")]
    lows = [*map(math.ceil, shape.says("minimum")), *above]
    highs = [*map(math.floor, shape.says("maximum")), *below]
    step = next(shape.says("multipleOf"), 1)
    for candidate in (step, *lows, *highs):
        within = all(candidate >= low for low in lows) and all(candidate <= up for up in highs)
        if within and candidate % step == 0:
            return candidate
    return None


def _types(types: frozenset[str]) -> Text:
    shown = types - {"integer"} if "number" in types else types
    words = [words for name, words in TYPE_WORDS.items() if name in shown] or [Text("absent")]
    return reduce(lambda one, other: Text("{one} or {other}", one=one, other=other), words)


def _short(value: Any) -> str:
    text = dumps(value) if isinstance(value, str | list | dict | bool | None) else str(value)
    return text if len(text) <= 200 else f"{text[:200]}…"


def with_example(sentence: Text, shape: Shape, refused: Any = None) -> Text:
    """A schema's own example may break its rules, so the value that was just refused is never suggested."""
    sample = example(shape, refused=refused)
    if sample is None:
        return sentence
    return Text("{sentence} Example: {sample}.", sentence=sentence, sample=_short(sample))
