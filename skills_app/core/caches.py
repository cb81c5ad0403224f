"""A cache for functions of text that callers choose, where a limit on the number of entries would bound nothing."""

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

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


class cached_property(Generic[T]):
    """Like `functools`', which before Python 3.12 makes the event loop wait while any thread computes one."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
