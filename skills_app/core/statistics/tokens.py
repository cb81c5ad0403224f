"""How many tokens a model read and wrote, by its own count."""

from collections.abc import Mapping
from typing import Any, NamedTuple

_MAX_COUNT = 2**31 - 1


class Tokens(NamedTuple):
    input: int = 0
    output: int = 0

    @classmethod
    def of(cls, usage: Mapping[str, Any]) -> "Tokens":
        """From a completion's `usage`. A count that is missing or makes no sense is 0."""
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
        return cls(*(count if type(count) is int and 0 <= count <= _MAX_COUNT else 0 for count in counts))
