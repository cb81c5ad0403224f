"""Numbers with more digits than a float holds, such as an amount with 18 decimal places."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self

_MOST_CHECKED_DIGITS = 400


def _comparing(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def method(self: "LongDecimal", other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        if isinstance(other, float) and math.isnan(other):
            return compare(float(self), other)
        # A float stands for the digits that it is written with, so 0.1 is one tenth.
        return compare(Decimal(self.text), Decimal(repr(other)) if isinstance(other, float) else other)

    return method


class LongDecimal(float):
    """A float that keeps all its digits when it is printed or compared. Arithmetic uses the nearest float.

    It is never a whole number, since `read_number` reads those as integers.
    """

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return LongDecimal, (self.text,)

    def __repr__(self) -> str:
        return self.text

    def __neg__(self) -> "LongDecimal":
        return LongDecimal(self.text[1:] if self.text.startswith("-") else f"-{self.text}")

    def is_integer(self) -> bool:
        return False

    def for_schema(self) -> Decimal | float:
        """The number as the validator gets it.

        An absurdly long one is rounded, as exact arithmetic on it could stall.
        """
        return Decimal(self.text) if self and len(self.text) <= _MOST_CHECKED_DIGITS else float(self)

    __hash__ = float.__hash__
    __eq__, __ne__ = _comparing(operator.eq), _comparing(operator.ne)
    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)


def read_number(text: str) -> float:
    """Read a number that has a point or an exponent. It becomes a plain float unless that would lose digits."""
    number = float(text)
    if len(text) <= 15 and 1e-300 < abs(number) < 2**53:
        return number
    if math.isinf(number):
        raise ValueError(f"{text[:40]} is too large a number")
    if repr(number) == text:
        return number
    try:
        exact = Decimal(text)
    except ArithmeticError:
        raise ValueError(f"{text[:40]} is too small a number") from None
    fits, is_whole = exact == Decimal(repr(number)), exact == exact.to_integral_value()
    # An id written as 12345678901234567890.0 is read as an integer, even if its last digits happen to be zeros.
    if is_whole and abs(number) >= 2**53 and not (fits and "e" in text.lower()):
        return int(exact)
    return number if fits else LongDecimal(text)


def with_long_decimals(value: Any, convert: Callable[[LongDecimal], Any]) -> Any:
    """A copy of a JSON value, with each long decimal converted."""
    if isinstance(value, dict):
        return {name: with_long_decimals(item, convert) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [with_long_decimals(item, convert) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return convert(value) if isinstance(value, LongDecimal) else value
