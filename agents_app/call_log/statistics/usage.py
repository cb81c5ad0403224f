"""Writing `Usage`. Calls are added as `rollups.py` counts them. Tokens that belong to no call are added at once."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.db import connection

from agents_app import background, database
from agents_app.models.rollups import ALL_TIME, DAY, HOUR, Usage
from skills_app.core.errors import Unavailable
from skills_app.core.statistics.tokens import Tokens


def adding(entries: str, amounts: Mapping[str, str]) -> str:
    """SQL that adds the rows of the subquery `entries` to the usage of their hour, their day and all time.

    `entries` has the columns agent, skill, sum_as, purpose and at. In the rows of hours and days, `sum_as` takes the
    place of the skill. `amounts` gives the expression to sum for each column. Rows are locked in order, so that writers
    cannot deadlock.
    """
    return f"""
        INSERT INTO {Usage._meta.db_table} AS old (agent, skill, purpose, seconds, start, {", ".join(amounts)})
        SELECT agent, name, purpose, seconds, start, {", ".join(f"sum({amount})" for amount in amounts.values())}
        FROM {entries} AS entry, LATERAL (VALUES
            (sum_as, {HOUR}, date_trunc('hour', at, 'UTC')),
            (sum_as, {DAY}, date_trunc('day', at, 'UTC')),
            (skill, {ALL_TIME}, 'epoch')
        ) AS period (name, seconds, start)
        GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
        ON CONFLICT (seconds, start, agent, skill, purpose)
        DO UPDATE SET {", ".join(f"{name} = old.{name} + excluded.{name}" for name in amounts)}
    """


_ADD_TOKENS = adding(
    """(
        SELECT *, skill AS sum_as, now() AS at
        FROM (VALUES (%s, %s, %s, %s::int, %s::int)) AS spent (agent, skill, purpose, read, wrote)
    )""",
    {"tokens_in": "read", "tokens_out": "wrote"},
)


def count_chat(agent: str, tokens: Tokens) -> None:
    """The chat does not wait for this, and does not fail with it."""

    async def add() -> None:
        with suppress(Unavailable):
            await database.pool.query(_ADD_TOKENS, [agent, "", Usage.CHAT, *tokens])

    if any(tokens):
        background.calls.spawn(add())


async def count_evaluation(skill: str, tokens: Tokens) -> None:
    """This uses the ORM, since a background job has no pool of async sessions."""
    if any(tokens):
        with suppress(Unavailable):
            await database.in_thread(_add, ["", skill, Usage.EVALUATION, *tokens])


def _add(values: list[Any]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_ADD_TOKENS, values)
