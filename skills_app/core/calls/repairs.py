"""Repairs a model's mistakes with types, such as "5" for 5, where no information is lost by it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from skills_app.core import budget
from skills_app.core.calls.findings import field_name, finding
from skills_app.core.schema.expectations import TYPE_WORDS
from skills_app.core.schema.shapes import Shape, type_of
from skills_app.core.schema.validator import Path
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.decimals import read_number

MAX_LISTED = 50

_HALF_WIDTH = str.maketrans("０１２３４５６７８９．－＋", "0123456789.-+")
# "007" and "+8613800138000" do not match: as numbers they would lose their zeros and plus sign.
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?")
_NULLS = ("null", "none")
_BOOLEANS = {"true": True, "false": False}
_NEVER_HOLD_FLOATS = frozenset({str, int, bool, type(None)})


@dataclass(slots=True)
class Repairs:
    """What was changed, for the log. Entries hold no values, so they never need masking."""

    listed: list[dict[str, Any]] = field(default_factory=list)

    def note(self, path: Path, kind: str, message: Text) -> None:
        if len(self.listed) < MAX_LISTED:
            self.listed.append(finding(field_name(path), message) | {"kind": kind})


def repair(value: Any, shape: Shape, repairs: Repairs, path: Path = ()) -> Any:
    """A copy of the value. Each part whose type the schema does not allow is converted, if that loses nothing."""
    if type_of(value) not in shape.types:
        if _spells_null(value, shape):
            repairs.note(path, "converted", Text("A string was read as {type}.", type=TYPE_WORDS["null"]))
            return None
        value = _converted(value, shape, repairs, path)
    elif _is_whole_float(value) and "number" not in shape.types:
        # 1001.0 is a valid integer, so no repair is logged. It is converted so that a URL says /orders/1001.
        value = int(value)
    if len(path) >= jsontext.MAX_DEPTH:
        return value
    budget.spend(2)
    if isinstance(value, list):
        return [repair(item, shape.child(index), repairs, (*path, index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    repaired = {}
    for name, item in value.items():
        child = shape.child(name)
        if item is None and "null" not in child.types and name not in shape.required:
            repairs.note((*path, name), "null", Text("A null for an optional field was treated as absent."))
        else:
            repaired[name] = repair(item, child, repairs, (*path, name))
    return repaired


def has_whole_float(arguments: dict[str, Any]) -> bool:
    containers: list[Any] = [arguments]
    for container in containers:
        items = container.values() if isinstance(container, dict) else container
        if _NEVER_HOLD_FLOATS.issuperset(map(type, items)):
            continue
        for item in items:
            if isinstance(item, (dict, list)):
                containers.append(item)
            elif isinstance(item, float) and _is_whole_float(item):
                return True
    return False


def _is_whole_float(value: Any) -> bool:
    return type(value) is float and value.is_integer()


def _spells_null(value: Any, shape: Shape) -> bool:
    """Some model servers write every null as "None" or "null"."""
    return "null" in shape.types and isinstance(value, str) and value.strip().lower() in _NULLS


def _converted(value: Any, shape: Shape, repairs: Repairs, path: Path) -> Any:
    if type(value) is int:
        # Only integers become strings. After parsing, there is no telling whether 2.1 was sent as 2.10.
        converted: Any = str(value)
    elif isinstance(value, str):
        converted = _read(value.strip(), len(path))
    else:
        return value
    if converted is None or type_of(converted) not in shape.types:
        return value
    now = TYPE_WORDS[type_of(converted)]
    if isinstance(converted, dict | list):
        repairs.note(path, "unwrapped", Text("JSON inside a string was read as {type}.", type=now))
    elif isinstance(value, str):
        repairs.note(path, "converted", Text("A string was read as {type}.", type=now))
    else:
        repairs.note(path, "converted", Text("An integer was read as a string."))
    return converted


def _read(text: str, depth: int) -> Any:
    """The number, boolean, list or object that this text holds. None if it holds none."""
    if text.startswith(("[", "{")):
        try:
            value = jsontext.loads(text, jsontext.MAX_SENT_VALUES)
        except ValueError:
            return None
        return None if jsontext.too_deep(value, jsontext.MAX_DEPTH - depth) else value
    if not _DECIMAL.fullmatch(digits := text.translate(_HALF_WIDTH)):
        return _BOOLEANS.get(text.lower())
    whole, _, fraction = digits.partition(".")
    if not fraction.strip("0"):
        return int(whole)
    return read_number(digits) if math.isfinite(float(digits)) else None
