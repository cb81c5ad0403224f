"""The statements that write the call log. Rows arrive as JSON, so one plan serves batches of any size."""

LOOP_FAILURES = 3
LOOP_PAUSE_S = 60

# Set when a call is opened, and never again.
_FACTS = {
    "agent": "text",
    "skill": "text",
    "version": "int",
    "arm": "text",
    "is_action": "bool",
    "channel": "text",
    '"user"': "text",
    "conversation": "text",
    "message": "text",
    "tool_call_id": "text",
    "parent": "uuid",
    "step": "smallint",
    "raw_arguments": "text",
    "arguments": "text",
    "precheck": "text",
    "key": "text",
    "fingerprint": "text",
}
# Set at each change of status.
_STATE = {
    "status": "text",
    "error_code": "text",
    "error": "text",
    "fault": "bool",
    "raw_result": "text",
    "result": "text",
    "truncated": "bool",
    "notes": "text",
    "duration_ms": "float8",
    "confirmation": "text",
    "decided_by": "text",
    "sealed": "text",
}


def _typed(columns: dict[str, str]) -> str:
    return ", ".join(f"{name} {kind}" for name, kind in columns.items())


# `wait_s` is how long the call may stay in its status; null when it has ended.
_STATE_RECORD = f"new(id uuid, wait_s float8, {_typed(_STATE)})"
_DEADLINE = "now() + make_interval(secs => new.wait_s)"
_FINISHED_AT = "CASE WHEN new.wait_s IS NULL THEN now() END"
_SET_STATE = ", ".join([*(f"{name} = new.{name}" for name in _STATE), f"deadline = {_DEADLINE}"])
_SET_STATE += f", finished_at = {_FINISHED_AT}"
_COLUMNS = ", ".join(_FACTS | _STATE)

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
        FROM skills_app_store AS store, json_to_recordset($1)
            AS new(id uuid, at float8, seen bigint, guarded bool, wait_s float8, {_typed(_FACTS | _STATE)})
    ), opened AS (
        INSERT INTO agents_app_call (id, at, deadline, finished_at, {_COLUMNS})
        SELECT id, to_timestamp(at), {_DEADLINE}, {_FINISHED_AT}, {_COLUMNS}
        FROM judged AS new WHERE cause IS NULL ORDER BY key
        ON CONFLICT (key) WHERE key IS NOT NULL DO NOTHING
        RETURNING id
    ), finished AS (
        UPDATE agents_app_call AS call SET {_SET_STATE}
        FROM json_to_recordset($2) AS {_STATE_RECORD} WHERE call.id = new.id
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
        FROM json_to_recordset(%(row)s::json) AS {_STATE_RECORD}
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
