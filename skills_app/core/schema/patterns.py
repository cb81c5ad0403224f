"""JSON Schema's ``pattern``, run by the `regex` package, which knows ``\\p{Han}`` and has a timeout."""

import threading
from functools import lru_cache
from time import thread_time
from typing import Any

import regex

BUDGET_SECONDS = 0.25
TOO_SLOW = "too slow"

_TOKEN = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", regex.DOTALL)
_ESCAPE = regex.compile(r"\\.", regex.DOTALL)
# JSON Schema's patterns are ECMAScript's, so the tokens that mean something else in Python are translated. For
# example, `^\d+$` must accept neither full-width digits nor a trailing newline.
_OUTSIDE_CLASS = {"$": r"\Z", r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": r"(?a:\w)", r"\W": r"(?a:\W)"}
_IN_CLASS = {r"\d": "[:posix_digit:]", r"\w": "[:posix_digit:]_a-zA-Z"}


class _Budget(threading.local):
    """Processor time left for the value being validated, shared by all its strings."""

    seconds = BUDGET_SECONDS


_budget = _Budget()


def renew_budget() -> None:
    _budget.seconds = BUDGET_SECONDS


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """The compiled pattern, or ValueError."""
    try:
        return regex.compile(_TOKEN.sub(_translate, pattern))
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{pattern} is not a regular expression: {error}") from None


def _translate(token: "regex.Match[str]") -> str:
    if token[0].startswith("["):
        return _ESCAPE.sub(lambda escape: _IN_CLASS.get(escape[0], escape[0]), token[0])
    return _OUTSIDE_CLASS.get(token[0], token[0])


def matches(pattern: "regex.Pattern[str]", text: str) -> bool:
    """Whether the pattern occurs in the text. ValueError once the budget is spent."""
    if _budget.seconds <= 0:
        raise ValueError(TOO_SLOW)
    started = thread_time()
    try:
        return pattern.search(text, timeout=_budget.seconds) is not None
    except TimeoutError:
        _budget.seconds = 0
        raise ValueError(TOO_SLOW) from None
    finally:
        # The first 20 µs of each match are free, so that a long list of ordinary strings never uses up the budget.
        _budget.seconds -= max(0.0, thread_time() - started - 2e-5)


class PatternKeyword:
    """The ``pattern`` keyword, in the form that jsonschema-rs takes."""

    def __init__(self, parent_schema: Any, value: str, schema_path: Any) -> None:
        self._pattern = compile_pattern(value)

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self._pattern, instance):
            raise ValueError("no match")
