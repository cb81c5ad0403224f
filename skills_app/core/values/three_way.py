"""The rule by which a folder in git and people in the console share one thing.

It compares three states: what the folder said when it was last applied, what it says now, and what is stored. Whatever
the folder changed is taken from the folder. Everything else stays as it is stored, and is drift if the two disagree.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from skills_app.core.values.merge import ABSENT, merge, same

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Fields:
    """How the fields of one kind of thing are treated."""

    defaults: Values
    """What a field goes back to when its line is deleted. One that is not listed here keeps its value."""
    always: Collection[str] = ()
    """Fields that the folder manages even if it leaves them out. It does not manage any other that it leaves out."""
    sets: Collection[str] = ()
    """Lists whose order means nothing. They merge by member, so adding one member never brings back another."""


class Reconciled(NamedTuple):
    target: dict[str, Any]
    """What to store."""
    wanted: dict[str, Any]
    """The fields that the folder manages, with its values. Next time, this is `applied`."""


class Difference(NamedTuple):
    path: tuple[str, ...]
    one: Any
    other: Any


def reconcile(fields: Fields, applied: Values, stated: Values, stored: Values, *, force: bool = False) -> Reconciled:
    """Work out what to store, from what the folder said last time, what it states now, and what is stored.

    `applied` is empty the first time, so every stated field then counts as changed.
    """
    wanted = {name: fields.defaults[name] for name in fields.always} | dict(stated)
    deleted = {name: fields.defaults[name] for name in applied if name not in wanted and name in fields.defaults}
    target = dict(stored)
    for name, value in (wanted | deleted).items():
        now = stored.get(name)
        before = now if force else applied.get(name, now if name in stated else value)
        if name in fields.sets:
            members = now or ()
            kept = merge(set(before or ()), set(value), set(members)).value
            in_order = [each for each in dict.fromkeys([*value, *members]) if each in kept]
            target[name] = now if kept == set(members) else in_order
        else:
            target[name] = merge(before, value, now).value
    return Reconciled(target, wanted)


def disagreements(fields: Fields, wanted: Values, stored: Values) -> list[Difference]:
    """Where the stored values are not the wanted ones. Fields that are not in `wanted` do not count."""
    return [
        difference
        for name, value in wanted.items()
        if name not in fields.sets or set(value) != set(stored.get(name) or ())
        for difference in differences(value, stored.get(name), (name,))
    ]


def as_new(value: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    """Describe a new thing as differences from nothing: one for each innermost value that is not empty."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from as_new(each, (*path, key))
    elif value not in (None, "", []):
        yield Difference(path, None, value)


def differences(one: Any, other: Any, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    """The smallest parts in which two values differ. A key that one side lacks is None there."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from differences(one.get(key, ABSENT), other.get(key, ABSENT), (*path, key))
    elif not same(one, other):
        yield Difference(path, *(None if side is ABSENT else side for side in (one, other)))
