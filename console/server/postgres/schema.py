"""Brings the database's tables up to date, for a start and for a restore."""

from django.apps import apps
from django.db import connection
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor

# Their migrations would take longer than all the rest of a first start, and make nothing but their models' tables.
LIBRARIES = ("account", "axes", "oauth2_provider", "socialaccount")


def pending() -> list[Migration]:
    return _plan(MigrationExecutor(connection))


def migrate(only: set[tuple[str, str]] | None = None) -> None:
    """Apply the pending migrations, or those that are also in `only`.

    A library that needs all of its migrations has no tables yet, so they are made straight from its models.
    """
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    wanted = graph.nodes if only is None else only
    steps = {key: step for step in _plan(executor) if (key := (step.app_label, step.name)) in wanted}
    new = {app for app in LIBRARIES if all(key in steps for key in graph.nodes if key[0] == app)}
    # A library's tables refer to our users, and some of our later tables refer to a library's.
    _apply([step for key, step in steps.items() if new.isdisjoint(app for app, _ in graph.forwards_plan(key))])
    with connection.schema_editor() as editor:
        for app in sorted(new):
            for model in apps.get_app_config(app).get_models():
                editor.create_model(model)
        for app, name in steps:
            if app in new:
                executor.recorder.record_applied(app, name)
    _apply([step for step in pending() if (step.app_label, step.name) in steps])


def _plan(executor: MigrationExecutor) -> list[Migration]:
    return [step for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


def _apply(steps: list[Migration]) -> None:
    if steps:
        MigrationExecutor(connection).migrate([], [(step, False) for step in steps])
