"""How a field of a typed definition appears in a form."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Label:
    """Put it in the field's `Annotated`. Validation and the OpenAPI document ignore it."""

    title: str
    help: str = ""
    example: str = ""
    code: bool = False
    """Whether to show the value in a monospaced font."""
    lines: int = 1
