"""A data folder as a released version left it."""

import subprocess
import sys
from pathlib import Path

from tests.harness.server import ROOT

# Postgres's own files are too large to keep, so a data folder is rebuilt from a dump, with no migration run.
_MAKE_DATA_FOLDER = """
import gzip, sys
import django, psycopg
from pgmq.install import get_embedded_install_sql
from console.server.configuration import environment

environment.prepare_home()
django.setup()
from console.server.postgres.database import embedded, settings

with embedded.in_use(), psycopg.connect(settings.DATABASE_CONNINFO) as session:
    session.execute(get_embedded_install_sql())
    session.execute("SELECT pgmq.create('quick'), pgmq.create('slow')")
    session.execute(gzip.open(sys.argv[1]).read())
    session.execute("RESET search_path")
    for statement in sys.argv[2:]:
        session.execute(statement)
"""


def make_data_folder(server, release, *statements):
    """For a server that has not started. The SQL `statements` add to what was recorded, in the release's own tables."""
    environment = server.env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
    dump = Path(__file__).parent / release / "tables.sql.gz"
    subprocess.run([sys.executable, "-c", _MAKE_DATA_FOLDER, dump, *statements], env=environment, cwd=ROOT, check=True)
