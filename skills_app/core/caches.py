"""Caches that are safe to use on a call's way.

Callers choose the text that is cached, and one entry can be huge. So the limit is on total size, not on entries.
"""

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_CHARS_OF_AN_ENTRY = 20


def cached_up_to(chars: int, weigh: Callable[..., int] = len) -> Callable[[F], F]:
    """Cache a function's results, and empty the cache when its arguments add up to more than `chars`.

    It does not track which entries were used last, so a hit is as cheap as with `functools.cache`.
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
    """Like `functools.cached_property`, without its lock.

    Before Python 3.12, that lock makes the event loop wait while any thread computes the same property.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
