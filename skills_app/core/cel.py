"""Conditions written in CEL: rules, risk, ``success`` and a workflow step's ``when``."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from skills_app.core.surrogates import without_surrogates

MAX_SOURCE_CHARS = 2000
# The library copies the whole list for each item that map() and filter() add.
MAX_MAPPED_ITEMS = 2000

FUNCTIONS = frozenset(
    {"contains", "startsWith", "endsWith", "matches", "type", "dyn"}
    | {"string", "bytes", "int", "uint", "double", "timestamp", "duration"}
    | {"getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"}
    | {"getHours", "getMinutes", "getSeconds", "getMilliseconds"}
    | {"of", "ofNonZeroValue", "none", "value", "hasValue", "or", "orValue"}
)
_TYPE_NAMES = frozenset({"int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "optional"})
_LOOP_VARIABLE = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)")
_BUILDS_LISTS = re.compile(r"\.\s*(?:map|filter)\s*\(")
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_STRING_OR_INTEGER = re.compile(rf"({_STRING}|\[\d+\])|(?<![\w.])\d+(?![\w.])")
# The library's size() counts a string's bytes, so 深圳 would be 6 long. Ours has a name of the same length.
_STRING_OR_SIZE = re.compile(rf"({_STRING})|\bsize(?=\s*\()")
_SIZE = "_len"


class EvaluationError(Exception):
    """The expression has no answer for these values. ``missing`` is the field it lacked, if any."""

    def __init__(self, message: str, missing: str = "") -> None:
        super().__init__(message)
        self.missing = missing


class Expression:
    """A compiled condition. ``variables`` are the names that it reads."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._program = _compile(source)
        self._names = tuple(self._program.variables())
        self._builds_lists = bool(_BUILDS_LISTS.search(source))
        self.variables = frozenset(self._names) - set(_LOOP_VARIABLE.findall(source)) - _TYPE_NAMES
        for name in self._program.functions():
            if name[0].isalpha() and name.rpartition(".")[2] not in FUNCTIONS:
                raise ValueError(f"there is no function called {name}")

    def test(self, variables: Mapping[str, Any]) -> bool:
        # Converting a value costs as much as it is long, so unread variables stay behind.
        used = {name: variables[name] for name in self._names if name in variables}
        if self._builds_lists and _longest_list(used) > MAX_MAPPED_ITEMS:
            raise EvaluationError(f"map() and filter() take at most {MAX_MAPPED_ITEMS} items")
        if "size" in self.source:
            used[_SIZE] = len
        try:
            answer = self._evaluate(used)
        except KeyError as error:
            raise EvaluationError(f"{error.args[0]} is missing", str(error.args[0])) from error
        except (TypeError, ValueError, ArithmeticError, LookupError, RuntimeError) as error:
            raise EvaluationError(str(error)) from error
        if not isinstance(answer, bool):
            raise EvaluationError("the expression gave neither true nor false")
        return answer

    def _evaluate(self, variables: dict[str, Any]) -> Any:
        try:
            return self._program.execute(variables)
        except ValueError:
            return self._program.execute(without_surrogates(variables))
        except TypeError:
            # CEL will not multiply 2.5 by 2, but JSON has one kind of number, and an author
            # cannot know which spelling a model will send.
            source = _STRING_OR_INTEGER.sub(lambda found: found[1] or f"{found[0]}.0", self.source)
            return _compile(source).execute(_as_doubles(variables))


@lru_cache(maxsize=8192)
def compile_expression(source: str) -> Expression:
    """The compiled expression, or ValueError saying what is wrong with it."""
    if len(source) > MAX_SOURCE_CHARS:
        raise ValueError(f"an expression may have at most {MAX_SOURCE_CHARS} characters")
    return Expression(source)


@lru_cache(maxsize=1024)
def _compile(source: str) -> Any:
    import cel  # Late: it loads a command line too, which stores without rules never need

    try:
        return cel.compile(_STRING_OR_SIZE.sub(lambda found: found[1] or _SIZE, source))
    except ValueError as error:
        found = re.search(r"ERROR: <input>:\d+:(\d+): (.*?)(?: expecting |\n|$)", str(error))
        raise ValueError(f"{found[2]} (column {found[1]})" if found else str(error)) from None


def _as_doubles(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_doubles(item) for item in value]
    return float(value) if type(value) is int and abs(value) <= 2**53 else value


def _longest_list(value: Any) -> int:
    if isinstance(value, dict):
        return max(map(_longest_list, value.values()), default=0)
    if isinstance(value, list):
        return max([len(value), *map(_longest_list, value)])
    return 0
