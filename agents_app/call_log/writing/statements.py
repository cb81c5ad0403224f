"""The statements that write the call log. Rows arrive as JSON, so one plan serves batches of any size."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from agents_app.call_log.tables import CALLS, ENDED, KEYS, OPEN
from agents_app.call_log.writing.records import Opening, State, as_table
from agents_app.models import Agent, Memo
from skills_app.core.calls.lifecycle import Event, sources
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, Status
from skills_app.models import AuditRecord, Store

LOOP_FAILURES = 3
LOOP_PAUSE_S = 60
# The loop guard looks no further back, so that Postgres need not open the older partitions for every batch.
LOOP_MEMORY_S = 86_400


def _one_of(values: Iterable[str]) -> str:
    return "(" + ", ".join(f"'{value}'" for value in values) + ")"


def is_experiment(channel: str) -> str:
    """SQL that tells whether this column or parameter names a channel for experiments."""
    return f"({channel} IN {_one_of(EXPERIMENT_CHANNELS)})"


# Each column that a state sets, and its value.
_STATE = {name: f"new.{name}" for name in State.__struct_fields__ if name not in ("id", "wait_s", "open_s")} | {
    "deadline": "now() + make_interval(secs => new.wait_s)",
    "open_until": "now() + make_interval(secs => new.open_s)",
    "finished_at": "CASE WHEN new.wait_s IS NULL THEN now() END",
}
_NOT_FACTS = (*State.__struct_fields__, "at", "seen", "guarded", "memo", "key", "fingerprint")
_FACTS = {"id": "new.id", "at": "to_timestamp(new.at)"}
_FACTS |= {f'"{name}"': f'new."{name}"' for name in Opening.__struct_fields__ if name not in _NOT_FACTS}
_RUNNING = {name: _STATE[name] for name in ("status", "deadline")}
_CHANGES = _STATE | {"confirmation": "coalesce(new.confirmation, call.confirmation)"}
_SET_STATE = ", ".join(f"{column} = {value}" for column, value in _CHANGES.items())

# Whether this skill's latest calls in the conversation have all failed. Some calls neither count as failures nor reset
# the count: those that asked the user, are waiting or were declined, and those that were told when to come back.
_LOOPING = f"""
    SELECT count(*) FILTER (WHERE status <> 'ok') = {LOOP_FAILURES}
        AND max(finished_at) > now() - interval '{LOOP_PAUSE_S} seconds'
    FROM (
        SELECT status, finished_at FROM {ENDED} AS past
        WHERE past.conversation <> '' AND past.conversation = ANY(ARRAY[new.conversation]) AND past.skill = new.skill
            AND past.id >= $4::uuid AND past.agent = new.agent
            AND past.status IN ('ok', 'failed', 'unknown', 'rejected')
            AND {is_experiment("past.channel")} = {is_experiment("new.channel")}
            AND past.error_code NOT IN ('LOOP_DETECTED', 'SKILL_UNAVAILABLE')
            AND strpos(coalesce(past.error, ''), '"retry_after":') = 0
        ORDER BY past.conversation DESC, past.id DESC LIMIT {LOOP_FAILURES}
    ) AS latest
"""
_HAS_MEMO = f"SELECT expires_at > now() FROM {Memo._meta.db_table} AS memo WHERE memo.key = new.memo"
_ALREADY_WAITING = f"""
    SELECT true FROM {OPEN} AS held
    WHERE held.likeness = new.likeness AND held.status = 'awaiting_confirmation' LIMIT 1
"""

_CLAIMED = f"""
    INSERT INTO {KEYS} (key, fingerprint, call)
    SELECT key, fingerprint, id FROM judged WHERE cause IS NULL AND key IS NOT NULL ORDER BY key
    ON CONFLICT DO NOTHING
    RETURNING call
"""
_RESULT_IDS = "string_to_array($3, ',')::uuid[]"
# A result moves its row out of the open calls and into the log. The list of ids repeats the join's condition, so that
# Postgres looks the calls up by their key. It would otherwise read every open call.
_FINISHED = f"""
    UPDATE {CALLS} AS call SET {_SET_STATE} FROM {as_table(State, "$2")} AS new
    WHERE call.id = new.id AND call.id = ANY({_RESULT_IDS})
        AND call.deadline IS NOT NULL AND call.status IN {_one_of(sources(Event.RESULT))}
    RETURNING call.id
"""


class Needs(NamedTuple):
    """Which parts of the statement a batch needs. The rest are left out, since each costs more than the rows do."""

    results: bool
    new_calls: bool
    states: bool = False
    """Whether some new call is refused, held or client-run. Its state then has more than a status and a deadline."""
    keys: bool = False
    likenesses: bool = False
    memos: bool = False
    loop_guard: bool = False

    @classmethod
    def of(cls, opening: Sequence[Opening], results: bool) -> "Needs":
        each = [(row.status != Status.RUNNING, row.key, row.likeness, row.memo, row.guarded) for row in opening]
        return cls(results, bool(opening), *map(any, zip(*each, strict=True)))


@cache
def write(needs: Needs) -> str:
    """Build the statement that inserts a batch's new calls and stores its results.

    $1 holds the new calls, $2 the results, and $3 the results' ids. $4 is the oldest id that the loop guard reads.

    The statement returns each new call that it refused, with the cause. If a result was not stored because its call had
    already timed out, it also returns one row with the cause `finished`, which lists the ids of the stored results.
    """
    parts, answers = {"given": "SELECT $1::text, $2::text, $3::text, $4::uuid"}, []
    if needs.new_calls:
        parts["judged"] = _judged(needs)
        parts |= {"claimed": _CLAIMED} if needs.keys else {}
        parts["opened"] = _opened(needs)
        refused = "id NOT IN (SELECT id FROM opened)" if needs.keys or needs.likenesses else "cause IS NOT NULL"
        answers.append(f"SELECT id::text, coalesce(cause, 'repeated'), revision FROM judged WHERE {refused}")
    if needs.results or not needs.new_calls:  # An empty batch tests whether the log can be written.
        parts["finished"] = _FINISHED
        some_are_late = f"count(*) < cardinality({_RESULT_IDS})"
        answers.append(f"SELECT string_agg(id::text, ','), 'finished', 0 FROM finished HAVING {some_are_late}")
    return f"WITH {', '.join(f'{name} AS ({sql})' for name, sql in parts.items())} {' UNION ALL '.join(answers)}"


def _judged(needs: Needs) -> str:
    """The new calls, each with the cause for which it is refused, if any.

    Before a call runs, the insert of its row also checks that nothing has changed in the store since this worker loaded
    its snapshot (`seen`). So a call obeys the latest change without a query of its own.
    """
    causes = ["WHEN new.seen <> store.revision THEN 'stale'"]
    if needs.memos:
        causes.append(f"WHEN new.memo IS NOT NULL AND ({_HAS_MEMO}) THEN 'unmasked'")
    if needs.likenesses:
        causes.append(f"WHEN new.likeness IS NOT NULL AND ({_ALREADY_WAITING}) THEN 'repeated'")
    if needs.loop_guard:
        causes.append(f"WHEN new.guarded AND ({_LOOPING}) THEN 'looping'")
    unused = () if needs.states else set(State.__struct_fields__) - {"id", "status", "wait_s"}
    columns = ", ".join(f'new."{name}"' for name in Opening.__struct_fields__ if name not in unused)
    return f"""
        SELECT {columns}, store.revision, CASE {" ".join(causes)} END AS cause
        FROM {Store._meta.db_table} AS store, {as_table(Opening, "$1")} AS new
    """


def _opened(needs: Needs) -> str:
    """Keys and likenesses are each inserted in their order, so that two workers cannot deadlock."""
    table, values = (CALLS, _FACTS | _STATE) if needs.states else (OPEN, _FACTS | _RUNNING)
    return f"""
        INSERT INTO {table} ({", ".join(values)}) SELECT {", ".join(values.values())} FROM judged AS new
        WHERE cause IS NULL {"AND (key IS NULL OR id IN (SELECT call FROM claimed))" if needs.keys else ""}
        {"ORDER BY likeness ON CONFLICT DO NOTHING" if needs.likenesses else ""}
        RETURNING id
    """


# Postgres plans each `write` once. If a partition is empty at that moment, it may choose a plan that is slow once the
# partition is full. These settings rule such plans out, such as a nested loop that compares every result with every
# call. For the same reason, the loop guard says `= ANY(ARRAY[x])` in place of `= x`: it keeps Postgres from scanning a
# whole primary key just to get the rows in order.
SESSION = """
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_sort = off;
    SET enable_seqscan = off; SET enable_nestloop = off; SET enable_mergejoin = off; SET enable_bitmapscan = off
"""

ABANDON = f"DELETE FROM {CALLS} WHERE id = ANY(string_to_array($1, ',')::uuid[])"

# Overwrites a call's state. The caller must have locked the row, and checked that the lifecycle allows the change.
REPLACE = f"UPDATE {CALLS} AS call SET {_SET_STATE} FROM {as_table(State, '%s')} AS new WHERE call.id = new.id"

# Gives a client-run call its result, if it still waits for one.
REPORT = f"""
    {REPLACE} AND call.deadline IS NOT NULL AND call.status IN {_one_of(sources(Event.REPORT))} RETURNING call.id
"""

# Decides a held call, unless it has changed since it was read (every write changes `sealed`). `decided_by` keeps the
# first person who decided. An operator's decision gets its audit record in the same statement.
DECIDE = f"""
    WITH decided AS (
        UPDATE {CALLS} AS call SET {_SET_STATE}, decided_by = coalesce(nullif(call.decided_by, ''), %(by)s)
        FROM {as_table(State, "%(row)s")} AS new
        WHERE call.id = %(id)s AND call.status IN {_one_of(sources(Event.DECISION))}
            AND starts_with(call.sealed, %(seal_mark)s) AND call.deadline IS NOT NULL AND call.deadline > now()
        RETURNING call.id, call.skill, call.version, call.agent
    ), audited AS (
        INSERT INTO {AuditRecord._meta.db_table} (at, actor, action, skill, target, before, after, team)
        SELECT now(), %(by)s, %(action)s, skill, id::text, %(before)s, %(after)s,
            CASE WHEN version > 0 THEN '' ELSE (SELECT team_id FROM {Agent._meta.db_table} WHERE name = agent) END
        FROM decided WHERE %(audited)s
    )
    SELECT id FROM decided
"""
