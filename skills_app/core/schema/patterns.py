"""JSON Schema's ``pattern``, run by the `regex` package, which knows ``\\p{Han}`` and has a timeout."""

import threading
from time import thread_time
from typing import Any

import regex

from skills_app.core import budget
from skills_app.core.caches import cached_up_to

TOO_SLOW = "too slow"
MAX_PARTS = 50_000
# The first microseconds of each match are free, so that a long list of ordinary strings never uses up the budget.
_FREE_SECONDS = 2e-5
_SECONDS_ON_LOOP = 0.005

_TOKEN = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\$", regex.DOTALL)
_PART = regex.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\{([0-9]{1,10})(?:,[0-9]*)?\}|.", regex.DOTALL)
_ESCAPE = regex.compile(r"\\.", regex.DOTALL)
# JSON Schema's patterns are ECMAScript's, so the tokens that mean something else in Python are translated. For
# example, `^\d+$` must accept neither full-width digits nor a trailing newline.
_OUTSIDE_CLASS = {"$": r"\Z", r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": r"(?a:\w)", r"\W": r"(?a:\W)"}
_IN_CLASS = {r"\d": "[:posix_digit:]", r"\w": "[:posix_digit:]_a-zA-Z"}


class _OutsideRequest(threading.local):
    """Outside a request, the patterns of one value or one condition share this budget."""

    def __init__(self) -> None:
        self.budget = budget.Budget()


_outside = _OutsideRequest()


def renew_budget() -> None:
    _outside.budget.pattern_seconds = budget.PATTERN_SECONDS


def _parts_in(pattern: str) -> int:
    """Estimate the size of the compiled pattern.

    Required repeats are written out, so `(a{1000}){1000}` is a million.
    """
    if len(pattern) > MAX_PARTS:
        return len(pattern)
    groups, last = [0], 0
    for part in _PART.finditer(pattern):
        if part[1]:
            repeated = min(last * max(int(part[1]), 1), MAX_PARTS + 1)
            groups[-1] += repeated - last
            last = repeated
        elif part[0] == "(":
            groups.append(0)
        elif not part[0].isspace():  # With the flag x, spaces may stand between a group and its count.
            last = groups.pop() if part[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


@cached_up_to(250_000, lambda pattern: len(pattern) + _parts_in(pattern))
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """The compiled pattern, or ValueError."""
    if _parts_in(pattern) > MAX_PARTS:
        raise ValueError(f"{pattern[:100]} has more than {MAX_PARTS:,} parts, with its repeats written out")
    try:
        return regex.compile(_TOKEN.sub(_translate, pattern), cache_pattern=False)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{pattern} is not a regular expression: {error}") from None


def _translate(token: "regex.Match[str]") -> str:
    if token[0].startswith("["):
        return _ESCAPE.sub(lambda escape: _IN_CLASS.get(escape[0], escape[0]), token[0])
    return _OUTSIDE_CLASS.get(token[0], token[0])


def matches(pattern: "regex.Pattern[str]", text: str) -> bool:
    """Whether the pattern occurs in the text. ValueError once the budget is spent.

    On the event loop the time limit is much shorter. When it is reached there, the next `budget.spend` raises
    `TooMuchForLoop`, and the work starts again in a thread.
    """
    left, on_loop = budget.meter.budget or _outside.budget, budget.is_on_loop()
    if left.pattern_seconds <= 0 or (on_loop and left.loop_work < 0):
        raise ValueError(TOO_SLOW)
    timeout, started = _SECONDS_ON_LOOP if on_loop else left.pattern_seconds, thread_time()
    try:
        found = pattern.search(text, timeout=timeout, concurrent=not on_loop) is not None
    except TimeoutError:
        if on_loop:
            left.loop_work = -1
        else:
            left.pattern_seconds = 0
        raise ValueError(TOO_SLOW) from None
    seconds = thread_time() - started
    if on_loop:
        left.loop_work -= int(seconds * 1e6)
    elif seconds > _FREE_SECONDS:
        left.pattern_seconds -= seconds - _FREE_SECONDS
    return found


class PatternKeyword:
    """The ``pattern`` keyword, in the form that jsonschema-rs takes."""

    def __init__(self, parent_schema: Any, value: str, schema_path: Any) -> None:
        self._pattern = compile_pattern(value)

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self._pattern, instance):
            raise ValueError("no match")
