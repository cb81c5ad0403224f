"""Reads every table of a store at once, and puts it back as it was."""

import json
from functools import cache, cached_property

from psycopg.types.json import Json

TABLES = """
SELECT relname FROM pg_class
WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
    AND relname NOT IN ('console_submission', 'django_migrations')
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


class Rows(list):
    """A table's rows. They are never changed, since every state of the store in which they appear shares them."""

    def __init__(self, table, rows):
        super().__init__(rows)
        self._table = table

    @cached_property
    def facts(self):
        found = set()
        for row in self:
            chosen = {column: value for column, value in row.items() if column not in BOOKKEEPING}
            found.update(_flatten((self._table, str(row.get("id", next(iter(row.values()))))), chosen))
        return found


class Store:
    def __init__(self, connection):
        self._connection = connection
        connection.execute("SET session_replication_role = replica")  # so that tables can be refilled in any order
        # A row's xmin is the transaction that wrote it, so a table whose list of them is the same has not changed.
        self._read_writers = " UNION ALL ".join(
            f"SELECT '{table}', ARRAY(SELECT xmin FROM {table})::text" for (table,) in connection.execute(TABLES)
        )
        self._writers, self._tables = {}, {}
        self._parse = cache(lambda table, text: Rows(table, json.loads(text)))

    def read(self):
        """{table: rows}, with the audit log and the queue of tasks."""
        run = self._connection.execute
        for table, writers in run(self._read_writers, prepare=True):
            if writers != self._writers.get(table):
                (text,) = run(f"SELECT coalesce(json_agg(t ORDER BY t::text), '[]')::text FROM {table} t").fetchone()
                self._writers[table], self._tables[table] = writers, self._parse(table, text)
        return dict(self._tables)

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
    skills = Rows(SKILLS, (_spelled_out(skill, tables) for skill in tables[SKILLS]))
    return set().union(*(rows.facts for rows in (tables | {SKILLS: skills}).values()))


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
