"""The precheck's problems and repairs as the log stores them: in English, with a template for translating them."""

from collections.abc import Iterable, Mapping
from typing import Any

from skills_app.core.text import Text
from skills_app.core.values import paths

MAX_FIELD_CHARS = 200


def field_name(path: Iterable[str | int]) -> str:
    """The path as text, ending in "…" if it is too long.

    It is cut between two steps and never inside one, because half of a secret could no longer be masked.
    """
    name = ""
    for step in path:
        longer = paths.join([name, step] if name else [step])
        if len(longer) > MAX_FIELD_CHARS:
            return f"{name}…"
        name = longer
    return name


def finding(field: str, message: str) -> dict[str, Any]:
    found: dict[str, Any] = {"field": field, "message": str(message)}
    return found | {"wording": _packed(message)} if isinstance(message, Text) else found


def message_of(found: Mapping[str, Any]) -> str:
    """The message as a translatable Text, if possible.

    It stays a plain string if the skill's author wrote it, if no template was stored, or if masking changed it.
    """
    message: str = found["message"]
    try:
        text = _unpacked(found["wording"])
    except (LookupError, ValueError, TypeError):
        return message
    return text if text == message else message


def _packed(value: object) -> Any:
    """A Text as nested lists. In a dict, masking would hide any value whose key looks like the name of a secret."""
    if not isinstance(value, Text):
        return str(value)
    return [value.template, *([name, _packed(each)] for name, each in value.values.items())]


def _unpacked(packed: Any) -> str:
    if isinstance(packed, str):
        return packed
    template, *values = packed
    return Text(template, **{name: _unpacked(each) for name, each in values})
