"""Reads every table of a store at once, and puts it back as it was."""

import json

from psycopg.types.json import Json

TABLES = """
SELECT tablename FROM pg_tables
WHERE schemaname = current_schema() AND tablename NOT IN ('console_submission', 'django_migrations')
"""
STORE, SKILLS, VERSIONS, AGENTS = "skills_app_store", "skills_app_skill", "skills_app_version", "agents_app_agent"
# Every save rewrites these, so they are nobody's choice. Secrets are sealed afresh even when they stay the same.
BOOKKEEPING = {
    "revision",
    "stamp",
    "shared_stamp",
    "epoch",
    "updated_at",
    "checked_at",
    "last_login",
    "sealed",
    "listening_since",
}


class Store:
    def __init__(self, connection):
        self._connection = connection
        connection.execute("SET session_replication_role = replica")  # so that tables can be refilled in any order
        tables = [name for (name,) in connection.execute(TABLES)]
        self._read = " UNION ALL ".join(
            f"SELECT '{table}', coalesce(json_agg(t ORDER BY t::text), '[]') FROM {table} t" for table in tables
        )

    def read(self):
        """{table: rows}, with the audit log and the queue of tasks."""
        return dict(self._connection.execute(self._read, prepare=True))

    def restore(self, tables):
        run, now = self._connection.execute, self.read()
        # As after a real restore, a new epoch makes the server drop what it has cached.
        revision = now[STORE][0]["revision"] + 1
        with self._connection.transaction():
            for table, rows in tables.items():
                if rows != now[table]:
                    run(f"DELETE FROM {table}")
                    run(f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)", [Json(rows)])
            run(f"UPDATE {STORE} SET revision = %s, epoch = %s", [revision, revision])
            # So a request that was sent before now counts as the same form from another tab, and not as a repeat.
            run("DELETE FROM console_submission")


def facts(tables):
    """What is stored, as a set of (table, row, column, ..., value). A list gives one fact for each member."""
    found = set()
    for table, rows in tables.items():
        for row in rows:
            cells = _spelled_out(row, tables) if table == SKILLS else row
            chosen = {column: value for column, value in cells.items() if column not in BOOKKEEPING}
            found.update(_flatten((table, str(row.get("id", next(iter(row.values()))))), chosen))
    return found


def _spelled_out(skill, tables):
    """An edit survives in a later version that holds it, and a grant survives in a grant to everyone."""
    own = {version["id"]: version["data"] for version in tables[VERSIONS] if version["skill_id"] == skill["id"]}
    allowed = skill["allowlist"] + [agent["name"] for agent in tables[AGENTS] if "*" in skill["allowlist"]]
    return skill | {
        "live_id": own.get(skill["live_id"]),
        "shown_id": None,
        "newest": own[max(own)],
        "allowlist": allowed,
    }


def _flatten(path, value):
    if isinstance(value, str) and value.startswith('{"') and value.endswith("}"):
        value = json.loads(value)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten((*path, key), inner)
    else:
        for member in value if isinstance(value, list) else [value]:
            yield (*path, json.dumps(member))
