"""Changes to a skill's parameters that would refuse calls which the live version accepts."""

from collections.abc import Iterator
from itertools import islice

from skills_app.core.definition.fields import Definition
from skills_app.core.lint.wording import MAX_DEPTH, Finding, item_or_self
from skills_app.core.schema.shapes import Shape, Shapes
from skills_app.core.text import Text

MAX_FINDINGS = 20
_LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaking_changes(live: Definition, draft: Definition) -> list[Finding]:
    before, after = (Shapes(each.visible_parameters).root for each in (live, draft))
    messages = list(islice(_in_object(before, after, "", 0), MAX_FINDINGS))
    messages += [
        Text("Calls that lack {source} will be rejected, since {name} is now bound to it.", name=name, source=source)
        for name, source in draft.bind.items()
        if source != "agent" and source not in live.bind.values()
    ]
    return [Finding("breaking_change", "parameters", message) for message in messages]


def _in_object(before: Shape, after: Shape, prefix: str, depth: int) -> Iterator[Text]:
    for name in sorted(after.required - before.required):
        yield Text("{name} is now required; the live version does not need it.", name=prefix + name)
    for name, old in before.properties.items():
        if name not in after.properties:
            yield Text("{name} was removed, but the live version takes it.", name=prefix + name)
            continue
        new = after.properties[name]
        if _narrower(old, new) or _narrower(item_or_self(old), item_or_self(new)):
            yield Text("{name} no longer takes every value that the live version takes.", name=prefix + name)
        elif depth < MAX_DEPTH:
            yield from _in_object(item_or_self(old), item_or_self(new), f"{prefix}{name}.", depth + 1)


def _narrower(old: Shape, new: Shape) -> bool:
    if old.types - new.types:
        return True
    was, now = _options(old), _options(new)
    if now and (not was or was - now):
        return True
    return (
        any(set(new.says(keyword)) - set(old.says(keyword)) for keyword in ("pattern", "format"))
        or any(_limit(new, keyword, 1) > _limit(old, keyword, 1) for keyword in _LOWER_LIMITS)
        or any(_limit(new, keyword, -1) > _limit(old, keyword, -1) for keyword in _UPPER_LIMITS)
    )


def _options(shape: Shape) -> set[str]:
    listed = [*shape.says("const"), *(option for options in shape.says("enum") for option in options)]
    return set(map(repr, listed))


def _limit(shape: Shape, keyword: str, sign: int) -> float:
    """The strictest such limit. Upper limits are negated, so that a larger number is always the stricter one."""
    return max((sign * value for value in shape.says(keyword)), default=float("-inf"))
