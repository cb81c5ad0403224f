"""The base class for typed input. It reports Pydantic's errors by field, in messages that can be translated."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

_MESSAGES = {
    "missing": Text("This field is required."),
    "extra_forbidden": Text("There is no such field."),
    "string_type": Text("Expected text."),
    "string_unicode": Text("The text holds half of a surrogate pair."),
    "string_too_short": Text("This field cannot be empty."),
    "string_too_long": Text("At most {max_length} characters."),
    "bool_type": Text("Expected true or false."),
    "int_type": Text("Expected a whole number."),
    "float_type": Text("Expected a number."),
    "list_type": Text("Expected a list."),
    "dict_type": Text("Expected an object."),
    "model_type": Text("Expected an object."),
    "model_attributes_type": Text("Expected an object."),
    "too_short": Text("At least {min_length} needed."),
    "too_long": Text("At most {max_length} allowed."),
    "greater_than": Text("Must be more than {gt}."),
    "greater_than_equal": Text("Must be at least {ge}."),
    "less_than_equal": Text("Must be at most {le}."),
    "literal_error": Text("Expected {expected}."),
    "union_tag_invalid": Text("The type must be one of {expected_tags}."),
    "union_tag_not_found": Text("A type is required."),
}


class Strict(BaseModel):
    """An immutable value. It converts no types, and an unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            fields = defaultdict(list)
            for detail in error.errors(include_url=False):
                fields[_field(detail, data)].append(_message(detail))
            raise Invalid.by_field(fields) from None


def _field(detail: ErrorDetails, data: Any) -> str:
    path = list(detail["loc"])
    # Pydantic adds a union's tag to the path, as in `executor.http.path`. The user wrote `executor.path`.
    value = data.get(path[0]) if path and isinstance(data, Mapping) else None
    if len(path) > 1 and isinstance(value, Mapping) and value.get("type") == path[1]:
        del path[1]
    return ".".join(map(str, path)) or "body"


def _message(detail: ErrorDetails) -> str:
    context = detail.get("ctx", {})
    if detail["type"] == "value_error":
        message: str = context["error"].args[0]
        return message
    known = _MESSAGES.get(detail["type"])
    return Text(known.template, **context) if known else detail["msg"]
