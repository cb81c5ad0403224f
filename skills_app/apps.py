import psycopg
from django.apps import AppConfig
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown

from skills_app.core.values.jsontext import storable


class StorableText(StrDumperUnknown):
    """Postgres refuses NUL and lone surrogates. Every text parameter of every query has them spelled as escapes."""

    def dump(self, text: str) -> Buffer | None:
        return super().dump(storable(text))


class SkillsConfig(AppConfig):
    name = "skills_app"

    def ready(self) -> None:
        psycopg.adapters.register_dumper(str, StorableText)
