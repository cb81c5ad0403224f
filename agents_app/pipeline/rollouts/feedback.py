"""What an application says about a call's result. Bad feedback counts against a rollout's candidate."""

from agents_app import database
from agents_app.call_log.tables import CALLS
from agents_app.pipeline.access import exact_tool
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.masking import hidden_values
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.rollouts import guard_checks
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Conflict
from skills_app.core.masking.echoes import MASK
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.offload import threads

MAX_NOTE_CHARS = 2000
# Only this much of a note is masked. The log keeps far less, so it never shows a secret that this limit splits.
_MASKED_CHARS = 1024 * 1024

# If the call's row has a masked value, the whole note is masked: the value was not kept, so the note cannot be searched
# for it. An erased call, whose row has no precheck, gets no note, since that would store the user's words again.
_RECORD = f"""
    UPDATE {CALLS} SET
        feedback_good = %(good)s,
        feedback_note = CASE
            WHEN %(note)s = '' OR precheck IS NULL THEN ''
            WHEN strpos(concat(raw_arguments, arguments, result, error), %(mask)s) > 0 THEN %(mask)s
            ELSE %(note)s
        END,
        complained_at = coalesce(complained_at, CASE WHEN NOT %(good)s THEN now() END)
    WHERE id = %(id)s AND finished_at IS NOT NULL
    RETURNING arm, feedback_note
"""


async def give_feedback(caller: Caller, call_id: str, good: bool, note: str) -> tuple[str, str]:
    """Replaces any earlier feedback on the call. Returns the call's id, and the note as the log holds it."""
    snapshot = await snapshots.fresh_for(caller)
    row = (await (await stored.fetch_own(call_id, caller, own_only=True)).outermost()).row
    note = await _masked(snapshot, caller, row, note.strip())
    found = await database.pool.query(_RECORD, {"id": row["id"], "good": good, "note": note, "mask": MASK})
    if not found:
        raise Conflict(Text("This call has not ended yet, so it cannot be given feedback."))
    if not good and found[0]["arm"] in ("candidate", "pinned"):
        await guard_checks.wait_briefly(guard_checks.check_now(row["skill"]))
    return row["id"], found[0]["feedback_note"]


async def _masked(snapshot: Snapshot, caller: Caller, row: database.DictRow, note: str) -> str:
    tool = await exact_tool(snapshot, row["skill"], row["version"]) if note and row["version"] else None
    masker = hidden_values.masker_for(snapshot, CallRequest(caller, row["skill"]), tool, None, None)

    def masked() -> str:
        return storable(masker.knowing(dict(caller.context)).text(note[:_MASKED_CHARS])[:MAX_NOTE_CHARS])

    return await threads.by_size(caller.agent, (note, caller.context), masked)
