"""A new store gets the libraries' tables from their models, so their migrations must do nothing that it would miss."""

from django.core.management import call_command
from django.db.migrations import RunPython, RunSQL
from django.db.migrations.loader import MigrationLoader

from console.server.postgres import schema

# Each of these only converts existing rows. Read a library's new migration before adding it here.
CONVERSIONS = {"account": {6, 8}, "axes": {7}, "oauth2_provider": {6, 12, 15, 19}}


def test_the_migrations_lead_to_the_models():
    call_command("makemigrations", check=True, dry_run=True)


def test_the_libraries_migrations_run_no_code_that_a_new_store_needs():
    with_code = {}
    for (app, name), migration in MigrationLoader(None).disk_migrations.items():
        if app in schema.LIBRARIES and any(isinstance(step, RunPython | RunSQL) for step in migration.operations):
            with_code.setdefault(app, set()).add(int(name[:4]))
    assert with_code == CONVERSIONS
