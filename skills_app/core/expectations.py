"""Words for what a schema expects, written for a model that must correct its call.

They never repeat the value that was sent: the model has it, and the log must not.
"""

import math
from typing import Any

from skills_app.core.jsontext import dumps
from skills_app.core.shapes import ALL_TYPES, Shape, type_of

MAX_OPTIONS = 30
TYPE_WORDS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
_SENT_WORDS = TYPE_WORDS | {"number": "a fraction", "boolean": "a boolean"}
_LIMITS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} character(s)",
    "maxLength": "must have at most {} character(s)",
    "minItems": "must have at least {} item(s)",
    "maxItems": "must have at most {} item(s)",
    "additionalItems": "must have at most {} item(s)",
    "minProperties": "must have at least {} field(s)",
    "maxProperties": "must have at most {} field(s)",
    "const": "must be {}",
    "format": "must be a valid {}",
    "not": "must not match {}",
}
_PLAIN = {
    "uniqueItems": "must not repeat an item",
    "falseSchema": "is not allowed",
    "unevaluatedItems": "has more items than are allowed",
    "propertyNames": "has a field whose name is not allowed",
    "oneOf": "must match exactly one of the forms in the schema",
    "anyOf": "must match one of the forms in the schema",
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


def expectation(keyword: str, detail: Any, shape: Shape, sent: Any) -> str:
    """The end of a sentence that starts with the field's name."""
    if keyword in _LIMITS:
        return _LIMITS[keyword].format(detail if keyword == "format" else _short(detail))
    if keyword == "type":
        return f"must be {_types(frozenset(detail))}, not {_SENT_WORDS[type_of(sent)]}"
    if keyword == "enum":
        options = [option for options in shape.says("enum") for option in options]
        listed = ", ".join(map(_short, options[:MAX_OPTIONS]))
        rest = len(options) - MAX_OPTIONS
        more = f" or the {rest} others in the schema" if rest > 0 else ""
        return f"must be one of {listed}{more}" if options else "must be one of the listed values"
    if keyword == "pattern":
        return f"must match the pattern {' and '.join(shape.says('pattern'))}".rstrip()
    if keyword == "required":
        return "is required" + ("" if shape.types == ALL_TYPES else f" ({_types(shape.types)})")
    return _PLAIN.get(keyword, f"does not satisfy the schema's {keyword}")


def example(shape: Shape, depth: int = 0) -> Any:
    """A value to imitate, the author's own if there is one; None when any would be a guess."""
    given = [
        *(each for group in shape.says("examples") if isinstance(group, list) for each in group),
        *shape.says("example"),
        *shape.says("const"),
        *(option for options in shape.says("enum") for option in options[:2]),
        *shape.says("default"),
        *(_FORMAT_EXAMPLES.get(name) for name in shape.says("format")),
    ]
    usable = (each for each in given if each is not None and type_of(each) in shape.types)
    found = next(usable, None)
    if found is not None or shape.types == ALL_TYPES or depth > 2:
        return found
    return _invented(shape, depth)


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


def _types(types: frozenset[str]) -> str:
    shown = types - {"integer"} if "number" in types else types
    return " or ".join(words for name, words in TYPE_WORDS.items() if name in shown) or "absent"


def _short(value: Any) -> str:
    text = dumps(value) if isinstance(value, str | list | dict | bool | None) else str(value)
    return text if len(text) <= 200 else f"{text[:200]}…"


def with_example(sentence: str, shape: Shape) -> str:
    sample = example(shape)
    return f"{sentence}." if sample is None else f"{sentence}. Example: {_short(sample)}."
