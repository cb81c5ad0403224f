"""A data folder as a released version left it."""

from pathlib import Path

# Postgres's own files are too large to keep, so the tables are rebuilt from a dump. The broker's are as they were then.
_REPLACE_TABLES = """
import gzip, psycopg
from django.conf import settings

with psycopg.connect(settings.DATABASE_CONNINFO) as session:
    session.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    session.execute(gzip.open({dump!r}).read())
    session.execute("RESET search_path")
    for statement in {statements!r}:
        session.execute(statement)
"""


def make_data_folder(server, release, *statements):
    """For a server that has not started. The SQL `statements` add to what was recorded, in the release's own tables."""
    dump = Path(__file__).parent / release / "tables.sql.gz"
    server.python(_REPLACE_TABLES.format(dump=str(dump), statements=statements))
