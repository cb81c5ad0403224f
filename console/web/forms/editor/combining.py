"""Combines two people's edits of one definition.

`core.values.merge` does most of the work, but treats a list as one value. This module also merges lists.
"""

from copy import deepcopy
from functools import reduce
from typing import Any

from skills_app.core.definition.parameters import object_schema
from skills_app.core.values import jsontext
from skills_app.core.values.merge import ABSENT, Clash, Merged, merge

# These lists are merged member by member. A missing one counts as empty.
_SETS = {"required", "tags", "examples", "ask_user", "requires", "sensitive", "rules", "connections"}
# These lists are merged member by member too. But a missing one does not count as empty: it means that everything is
# allowed.
_RESTRICTIONS = {"enum", "output_fields"}


def combine(base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> Merged:
    """Merge my edit and theirs of `base`. All three come from `authored()`. Where the edits clash, mine is kept."""
    base, mine, theirs = map(_with_empty_mappings, (base, mine, theirs))
    clashes = []
    executors = [side["executor"] for side in (base, mine, theirs)]
    if executors[1].get("type") != executors[2].get("type") and executors[0] not in executors[1:]:
        # Both changed the executor, and the types differ. Merging by field would mix two types, so mine is kept whole.
        clashes.append(Clash(("executor",), *executors[1:]))
        theirs["executor"] = base["executor"]
    merged = merge(base, mine, theirs)
    value = deepcopy(merged.value)
    for clash in merged.clashes:
        *parents, name = clash.path
        both = _combined_list(name, _at(base, clash.path), clash.mine, clash.theirs)
        if both is None:
            clashes.append(clash)
        else:
            _at(value, parents)[name] = both
    return Merged(value, clashes + _required_but_removed(base, mine, theirs, value))


def _with_empty_mappings(definition: dict[str, Any]) -> dict[str, Any]:
    """Adds the mappings that `authored()` leaves out when they are empty.

    Otherwise, removing the last entry would look like removing the whole mapping, and clash with any other edit of it.
    """
    filled = {"bind": {}, "output_labels": {}, "extra": {}, "executor": {"type": "client"}} | definition
    parameters = filled.get("parameters")
    return filled | {"parameters": object_schema(parameters)} if isinstance(parameters, dict | None) else filled


def _at(value: Any, path: Any) -> Any:
    return reduce(lambda part, key: part.get(key, ABSENT) if isinstance(part, dict) else ABSENT, path, value)


def _combined_list(name: str, *sides: Any) -> list[Any] | None:
    """Merges the base, my and their version of a list. None if they are not lists, or both changed the same item."""
    lists: list[Any] = [[] if side is ABSENT and name in _SETS else side for side in sides]
    base, mine, theirs = lists
    if not all(isinstance(side, list) for side in lists):
        return None
    if name in _SETS | _RESTRICTIONS:
        old, my_members, their_members = ({jsontext.dumps(item): item for item in side} for side in lists)
        both_removed = old.keys() - my_members.keys() - their_members.keys()
        if both_removed and my_members.keys() - old.keys() and their_members.keys() - old.keys():
            return None  # Both replaced the same member, each with something else.
        return list(merge(old, my_members, their_members).value.values())
    if not len(base) == len(mine) == len(theirs):
        return None
    # Other lists are merged by position, and each item is kept whole. If items were merged by field and one person had
    # reordered the steps, the other's edit would be applied to the wrong step.
    items = [merge(*([item] for item in at_position)) for at_position in zip(*lists, strict=True)]
    return None if any(item.clashes for item in items) else [item.value[0] for item in items]


def _required_but_removed(base: Any, mine: Any, theirs: Any, value: Any) -> list[Clash]:
    """Find each parameter that one person removed and the other made required, and keep my edit of it in `value`."""
    before, kept, required = (
        _at(side, ("parameters", key))
        for side, key in ((base, "properties"), (value, "properties"), (value, "required"))
    )
    if not (isinstance(before, dict) and isinstance(kept, dict) and isinstance(required, list)):
        return []
    clashes = []
    for name in [name for name in before if name in required and name not in kept]:
        path = ("parameters", "properties", name)
        clashes.append(Clash(path, _at(mine, path), _at(theirs, path)))
        if clashes[-1].mine is ABSENT:
            required.remove(name)
        else:
            kept[name] = clashes[-1].mine
    return clashes
