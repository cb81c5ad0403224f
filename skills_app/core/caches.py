"""A cache for functions of text that callers choose, where a limit on the number of entries would bound nothing."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_CHARS_OF_AN_ENTRY = 20


def cached_up_to(chars: int, weigh: Callable[..., int] = len) -> Callable[[F], F]:
    """Remember results until their arguments weigh this much in all, then start afresh.

    It keeps no order of use, so that a hit costs no more than with `functools.cache`.
    """

    def decorate(function: F) -> F:
        held = 0

        @functools.cache
        @functools.wraps(function)
        def cached(*arguments: Any) -> Any:
            nonlocal held
            result, weight = function(*arguments), _CHARS_OF_AN_ENTRY + weigh(*arguments)
            held += weight
            if held > chars:
                cached.cache_clear()
                held = weight
            return result

        return cast(F, cached)

    return decorate


def total_length(texts: tuple[str, ...]) -> int:
    return sum(map(len, texts))
