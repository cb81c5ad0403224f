"""The statements that write the call log. Rows arrive as JSON, so one plan serves batches of any size."""

from agents_app.call_log.records import Opening, State, as_table

LOOP_FAILURES = 3
LOOP_PAUSE_S = 60

_STATE = [name for name in State.__struct_fields__ if name not in ("id", "wait_s")]
_FACTS = [name for name in Opening.__struct_fields__ if name not in (*State.__struct_fields__, "at", "seen", "guarded")]
_DEADLINE = "now() + make_interval(secs => new.wait_s)"
_FINISHED_AT = "CASE WHEN new.wait_s IS NULL THEN now() END"
_SET_STATE = ", ".join([*(f"{name} = new.{name}" for name in _STATE), f"deadline = {_DEADLINE}"])
_SET_STATE += f", finished_at = {_FINISHED_AT}"
_COLUMNS = ", ".join(f'"{name}"' for name in _FACTS + _STATE)

# Asking the user, waiting and being declined are not failures, and do not end a run of failures either.
_LOOPING = f"""
    SELECT count(*) FILTER (WHERE status <> 'ok') = {LOOP_FAILURES}
        AND max(finished_at) > now() - interval '{LOOP_PAUSE_S} seconds'
    FROM (
        SELECT status, finished_at FROM agents_app_call AS past
        WHERE past.conversation <> '' AND past.conversation = new.conversation AND past.skill = new.skill
            AND past.agent = new.agent AND past.status IN ('ok', 'failed', 'unknown', 'rejected')
            AND (past.channel = 'playground') = (new.channel = 'playground')
            AND past.error_code NOT IN ('LOOP_DETECTED', 'SKILL_UNAVAILABLE')
        ORDER BY past.id DESC LIMIT {LOOP_FAILURES}
    ) AS latest
"""

# A row is opened only if the snapshot that judged it (`seen`) is still current, which is how a call obeys
# every acknowledged change without a query of its own. Keys go in order, so that workers cannot deadlock.
WRITE = f"""
    WITH judged AS MATERIALIZED (
        SELECT new.*, store.revision, CASE
            WHEN new.seen <> store.revision THEN 'stale'
            WHEN NOT new.guarded THEN NULL
            WHEN ({_LOOPING}) THEN 'looping'
        END AS cause
        FROM skills_app_store AS store, {as_table(Opening, "$1")} AS new
    ), opened AS (
        INSERT INTO agents_app_call (id, at, deadline, finished_at, {_COLUMNS})
        SELECT id, to_timestamp(at), {_DEADLINE}, {_FINISHED_AT}, {_COLUMNS}
        FROM judged AS new WHERE cause IS NULL ORDER BY key
        ON CONFLICT (key) WHERE key IS NOT NULL DO NOTHING
        RETURNING id
    ), finished AS (
        UPDATE agents_app_call AS call SET {_SET_STATE}
        FROM {as_table(State, "$2")} AS new WHERE call.id = new.id
    )
    SELECT id::text, coalesce(cause, 'repeated') AS cause, revision
    FROM judged WHERE id NOT IN (SELECT id FROM opened)
"""

# The plan is made once, perhaps while the log is still empty, and must suit a log of any size.
SESSION = """
    SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_bitmapscan = off
"""

ABANDON = "DELETE FROM agents_app_call WHERE id = ANY(string_to_array($1, ',')::uuid[])"

# Changes a row only if it is as the caller read it; `sealed` differs after every write, thanks to its nonce.
# An operator's decision and its audit record are one statement.
SWAP = f"""
    WITH swapped AS (
        UPDATE agents_app_call AS call SET {_SET_STATE}
        FROM {as_table(State, "%(row)s")} AS new
        WHERE call.id = %(id)s AND call.status = %(status)s AND call.sealed IS NOT DISTINCT FROM %(sealed)s
            AND (call.status <> 'awaiting_confirmation' OR call.deadline > now())
        RETURNING call.id, call.skill
    ), audited AS (
        INSERT INTO skills_app_auditrecord (at, actor, action, skill, target, before, after)
        SELECT now(), %(actor)s, %(action)s, skill, id::text, %(before)s, %(after)s
        FROM swapped WHERE %(actor)s <> ''
    )
    SELECT id FROM swapped
"""
