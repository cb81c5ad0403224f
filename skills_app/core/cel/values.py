"""CEL's types, and how JSON becomes them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from skills_app.core.schema.shapes import Shape
from skills_app.core.text import Text
from skills_app.core.values.decimals import LongDecimal

INTS = range(-(2**63), 2**63)
UINTS = range(2**64)
TIMESTAMP, DURATION = "google.protobuf.Timestamp", "google.protobuf.Duration"


class EvaluationError(Exception):
    """The expression cannot be evaluated. The message never quotes a value, since values may be sensitive."""

    def __init__(self, message: Text, missing: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.missing = missing
        """The field that was missing, if any, such as ``context.limit``."""


class Uint(int):
    """CEL's unsigned integer, written ``1u``."""


class LongNumber(int):
    """A long whole number, such as an id, that CEL treats as a double. It keeps every digit for comparisons."""


@dataclass(frozen=True)
class Type:
    """What ``type(x)`` gives."""

    name: str


TYPE_NAMES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    Uint: "uint",
    float: "double",
    LongNumber: "double",
    LongDecimal: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    datetime: TIMESTAMP,
    timedelta: DURATION,
    Type: "type",
}
ANY_TYPE = frozenset(TYPE_NAMES.values())


def from_json(value: Any, shape: Shape | None) -> Any:
    """A JSON value as CEL's types.

    201 and 201.0 are the same number in JSON, so the schema decides which type it has. A number is an int where
    the schema admits only integers, and a double everywhere else.
    """
    if isinstance(value, str | bool | None):
        return value
    if isinstance(value, dict):
        return {name: from_json(item, shape and shape.child(name)) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [from_json(item, shape and shape.child(index)) for index, item in enumerate(value)]
    if isinstance(value, LongDecimal):
        return value
    if shape and shape.is_integer and value % 1 == 0 and int(value) in INTS:
        return int(value)
    return float(value) if abs(value) <= 2**53 or isinstance(value, float) else LongNumber(value)


def does_not_take(function: str, types: list[str]) -> Text:
    spelled = ", ".join(types).replace(TIMESTAMP, "timestamp").replace(DURATION, "duration")
    return Text("{function} does not take ({types})", function=function, types=spelled)


def not_a_condition() -> Text:
    return Text("the expression gives neither true nor false")
