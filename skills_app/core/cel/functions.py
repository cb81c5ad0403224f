"""CEL's operators and functions, by the types that they take. Both `checks` and `evaluation` use this table."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from skills_app.core.cel import times
from skills_app.core.cel.values import (
    ANY_TYPE,
    DURATION,
    INTS,
    TIMESTAMP,
    TYPE_NAMES,
    UINTS,
    EvaluationError,
    Type,
    Uint,
    does_not_take,
)
from skills_app.core.schema import patterns
from skills_app.core.text import Text
from skills_app.core.values.decimals import LongDecimal

NUMBERS = ("int", "uint", "double")

_WHOLE = re.compile(r"[+-]?[0-9]+")
_FRACTION = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_BOOLEANS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "false", "FALSE", "False"), False
)


class Overload(NamedTuple):
    gives: str
    run: Callable[..., Any]


FUNCTIONS: dict[str, dict[tuple[str, ...], Overload]] = defaultdict(dict)
"""By name, then by argument types. A method has a leading dot: ``a.contains(b)`` is ``.contains`` with (a, b)."""


def call(name: str, arguments: list[Any]) -> Any:
    types = tuple([TYPE_NAMES[type(argument)] for argument in arguments])
    overload = FUNCTIONS.get(name, {}).get(types)
    if overload is None:
        raise EvaluationError(does_not_take(name, list(types)))
    try:
        return overload.run(*arguments)
    except ZeroDivisionError:
        raise EvaluationError(Text("it divides by zero")) from None
    except OverflowError:
        raise EvaluationError(Text("the result of {function} is out of range", function=name)) from None
    except (ValueError, KeyError):
        raise EvaluationError(Text("{function} cannot convert this value", function=name)) from None


def _define(name: str, takes: tuple[str, ...], gives: str, run: Callable[..., Any]) -> None:
    FUNCTIONS[name][takes] = Overload(gives, run)


def _int(number: Any) -> int:
    if int(number) not in INTS:
        raise OverflowError
    return int(number)


def _uint(number: Any) -> Uint:
    if number < 0 or int(number) not in UINTS:
        raise OverflowError
    return Uint(number)


def _double(number: Any) -> float:
    return number if isinstance(number, LongDecimal) else float(number)


def _quotient(left: int, right: int) -> int:
    """Rounded towards zero, where Python rounds down."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _divide(left: Any, right: Any) -> float:
    if right == 0 and isinstance(right, float):
        return float(left) * math.copysign(math.inf, right)
    return float(left) / float(right)


def _remainder(left: Any, right: Any) -> float:
    if right == 0:
        raise ZeroDivisionError
    return math.fmod(left, right)


def _converted(convert: Callable[[Any], Any], run: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: convert(run(*arguments))


def _on_doubles(run: Callable[[float, float], float]) -> Callable[[Any, Any], float]:
    return lambda left, right: run(float(left), float(right))


def _define_arithmetic() -> None:
    on_integers_and_doubles: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
        "+": (operator.add, _on_doubles(operator.add)),
        "-": (operator.sub, _on_doubles(operator.sub)),
        "*": (operator.mul, _on_doubles(operator.mul)),
        "/": (_quotient, _divide),
        "%": (lambda left, right: left - _quotient(left, right) * right, _remainder),
    }
    for sign, (on_integers, on_doubles) in on_integers_and_doubles.items():
        _define(sign, ("int", "int"), "int", _converted(_int, on_integers))
        _define(sign, ("uint", "uint"), "uint", _converted(_uint, on_integers))
        for takes in product(NUMBERS, repeat=2):
            if "double" in takes:
                _define(sign, takes, "double", on_doubles)
    _define("-", ("int",), "int", _converted(_int, operator.neg))
    _define("-", ("double",), "double", _converted(_double, operator.neg))
    _define("!", ("bool",), "bool", operator.not_)
    for kind in ("string", "bytes", "list"):
        _define("+", (kind, kind), kind, operator.add)


def _define_comparisons() -> None:
    alike = [(kind, kind) for kind in ("bool", "string", "bytes", TIMESTAMP, DURATION)]
    for sign, run in {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}.items():
        for takes in [*product(NUMBERS, repeat=2), *alike]:
            _define(sign, takes, "bool", run)


def _matches(text: str, pattern: str) -> bool:
    try:
        compiled = patterns.compile_pattern(pattern)
    except ValueError:
        raise EvaluationError(Text("the pattern of matches() is not a regular expression")) from None
    try:
        return patterns.matches(compiled, text)
    except ValueError:
        raise EvaluationError(Text("matches() took too long")) from None


def _define_text() -> None:
    for name, kind in product(("size", ".size"), ("string", "bytes", "list", "map")):
        _define(name, (kind,), "int", len)
    tests: dict[str, Callable[..., bool]] = {".contains": operator.contains, "matches": _matches, ".matches": _matches}
    for name, run in (tests | {".startsWith": str.startswith, ".endsWith": str.endswith}).items():
        _define(name, ("string", "string"), "bool", run)


def _part_in_zone(part: Callable[[datetime], int], moment: datetime, zone: str) -> int:
    return part(moment.astimezone(times.zone(zone)))


def _define_times() -> None:
    for name, part in times.TIMESTAMP_PARTS.items():
        _define(f".{name}", (TIMESTAMP,), "int", part)
        _define(f".{name}", (TIMESTAMP, "string"), "int", partial(_part_in_zone, part))
    for name, length in times.DURATION_PARTS.items():
        _define(f".{name}", (DURATION,), "int", length)
    for kind in (TIMESTAMP, DURATION):
        _define("+", (kind, DURATION), kind, operator.add)
        _define("-", (kind, DURATION), kind, operator.sub)
    _define("+", (DURATION, TIMESTAMP), TIMESTAMP, operator.add)
    _define("-", (TIMESTAMP, TIMESTAMP), DURATION, operator.sub)


def _read_number(form: re.Pattern[str], read: Callable[[str], Any], text: str) -> Any:
    """Reads a number only if it has this form. Python's `int` and `float` also accept "1_000", " 1" and "nan"."""
    if not form.fullmatch(text):
        raise ValueError
    return read(text)


def _spell_double(number: Any) -> str:
    return str(int(number) if abs(number) < 1e21 and _double(number).is_integer() else number)


def _from_seconds(seconds: float) -> datetime:
    return times.EPOCH + seconds * times.SECOND


def _define_conversions() -> None:
    whole = partial(_read_number, _WHOLE, int)
    by_target_and_source: dict[str, dict[str, Callable[..., Any]]] = {
        "int": dict.fromkeys(NUMBERS, _int)
        | {"string": _converted(_int, whole), TIMESTAMP: lambda moment: (moment - times.EPOCH) // times.SECOND},
        "uint": dict.fromkeys(NUMBERS, _uint) | {"string": _converted(_uint, whole)},
        "double": {**dict.fromkeys(NUMBERS, _double), "string": partial(_read_number, _FRACTION, float)},
        "bool": {"string": _BOOLEANS.__getitem__},
        "bytes": {"string": str.encode},
        "string": {
            "int": str,
            "uint": str,
            "double": _spell_double,
            "bool": lambda truth: str(truth).lower(),
            "bytes": bytes.decode,
            TIMESTAMP: times.spell_timestamp,
            DURATION: times.spell_duration,
        },
        TIMESTAMP: {"string": times.timestamp, "int": _from_seconds, "double": _from_seconds},
        DURATION: {"string": times.duration},
    }
    for target, sources in by_target_and_source.items():
        for source, run in ({target: lambda same: same} | sources).items():
            _define(target.rpartition(".")[2].lower(), (source,), target, run)
    for kind in ANY_TYPE:
        _define("type", (kind,), "type", lambda value: Type(TYPE_NAMES[type(value)]))
        _define("dyn", (kind,), kind, lambda same: same)


_define_arithmetic()
_define_comparisons()
_define_text()
_define_times()
_define_conversions()
