from typing import Any

from django.db import models

from skills_app.core.values import jsontext


class JSONText(models.Field):
    """JSON kept as text, because jsonb reorders a schema's properties and refuses NUL."""

    empty_strings_allowed = False

    def db_type(self, connection: Any) -> str:
        return "text"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else jsontext.reread(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else jsontext.dumps(value)
