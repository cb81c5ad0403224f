"""Dotted paths into JSON values, as in ``data.orders.0.id``."""

from collections.abc import Iterable, Sequence
from typing import Any

from skills_app.core.caches import cached_up_to


@cached_up_to(500_000)
def split(path: str) -> tuple[str, ...]:
    """The steps of a path.

    JSONPath spellings work too: ``$.a[*].b`` and ``a.*.b`` mean ``a.b``, ``a[0]`` means ``a.0``.
    """
    if path == "$":
        return ()
    plain = path.removeprefix("$.").replace("[*]", "").replace("[", ".").replace("]", "")
    return tuple(step for step in plain.split(".") if step not in ("", "*"))


def pick(value: Any, path: str) -> Any:
    """The value at ``path``, or LookupError.

    In a list, a number picks one item and a name applies to each item.
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    try:
        return _follow(value, split(path))
    except LookupError:
        raise LookupError(path) from None


def _follow(value: Any, steps: Sequence[str]) -> Any:
    for position, step in enumerate(steps):
        if isinstance(value, dict):
            value = value[step]
        elif not isinstance(value, list):
            raise LookupError(step)
        elif step.isdecimal():
            value = value[int(step)]
        else:
            return [_follow(item, steps[position:]) for item in value]
    return value


def join(steps: Iterable[str | int]) -> str:
    """A location as messages spell it: ``items[2].quantity``."""
    spelled = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return spelled.removeprefix(".")
