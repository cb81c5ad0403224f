"""What the precheck found, as the log keeps it: in English, and in a form that the console can translate."""

from collections.abc import Iterable, Mapping
from typing import Any

from skills_app.core.text import Text
from skills_app.core.values import paths

MAX_FIELD_CHARS = 200


def field_name(path: Iterable[str | int]) -> str:
    """A name that is too long is left out and not cut, since the log can mask only what is whole."""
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
    """As a Text where it can be: not for an author's own words, an older row, or a message that masking changed."""
    message: str = found["message"]
    try:
        text = _unpacked(found["wording"])
    except (LookupError, ValueError, TypeError):
        return message
    return text if text == message else message


def _packed(value: object) -> Any:
    """Lists and not mappings, because masking goes by the names in a mapping."""
    if not isinstance(value, Text):
        return str(value)
    return [value.template, *([name, _packed(each)] for name, each in value.values.items())]


def _unpacked(packed: Any) -> str:
    if isinstance(packed, str):
        return packed
    template, *values = packed
    return Text(template, **{name: _unpacked(each) for name, each in values})
