"""Where two results differ, leaving out what changes by itself from one run to the next."""

from collections.abc import Iterator, Sequence
from typing import Any

from skills_app.core.masking.echoes import MASK
from skills_app.core.values import jsontext, paths

Path = tuple[str | int, ...]

MAX_SHOWN_CHARS = 300
_ABSENT = object()


def steady_differences(live: Sequence[Any], candidate: Sequence[Any]) -> list[Path]:
    """The places where every result of the candidate differs from the live version's.

    A field that differs between the live version's own results, such as a timestamp, counts only if the candidate
    drops it or changes its type.
    """
    unsteady = {_in_any_item(path) for other in live[1:] for path in _differing(live[0], other)}
    first, *others = (list(_differing(old, new)) for old in live for new in candidate)
    always = set(first).intersection(*others)

    def counts(path: Path) -> bool:
        general = _in_any_item(path)
        if any(general[:length] in unsteady for length in range(len(general))):
            return False
        kinds = {_kind(_at(result, path)) for result in live}
        return general not in unsteady or (len(kinds) == 1 and _kind(_at(candidate[0], path)) not in kinds)

    return [path for path in first if path in always and counts(path)]


def describe(path: Path, results: Sequence[Any], masked: Sequence[Any]) -> dict[str, Any]:
    """Describe one difference between the live version's result and the candidate's, quoting only their masked copies.

    Each side is JSON text, or None where the field is absent. A path that leads into a masked value ends there.
    """
    sides = list(zip(results, masked, strict=True))
    shown = path
    while any(_at(copy, shown) is _ABSENT and _at(result, shown) is not _ABSENT for result, copy in sides):
        shown = shown[:-1]
    live, candidate = (_text(_at(copy, shown)) for copy in masked)
    return {"path": paths.join(shown)[:MAX_SHOWN_CHARS], "live": live, "candidate": candidate}


def _differing(old: Any, new: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differing(old.get(name, _ABSENT), new.get(name, _ABSENT), (*path, name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, items in enumerate(zip(old, new, strict=True)):
            yield from _differing(items[0], items[1], (*path, index))
    elif old != new or _kind(old) is not _kind(new):
        yield path


def _in_any_item(path: Path) -> Path:
    return tuple(0 if isinstance(step, int) else step for step in path)


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _at(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step, _ABSENT)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return _ABSENT
    return value


def _text(value: Any) -> str | None:
    if value is _ABSENT:
        return None
    text = MASK if value == MASK else jsontext.dumps(value)
    return text if len(text) <= MAX_SHOWN_CHARS else text[:MAX_SHOWN_CHARS] + "…"
