"""Results that come from outside: a client's report, or an operator's finding about an unknown action."""

import time
from typing import Any

from agents_app.call_log.records import State
from agents_app.live import snapshots
from agents_app.pipeline import outcomes, stored
from agents_app.pipeline.execute import conclude
from agents_app.pipeline.messages import Answer
from agents_app.pipeline.rows import state_row
from agents_app.pipeline.versions import exact_tool
from skills_app import encryption
from skills_app.core import jsontext
from skills_app.core.call import Caller, Status
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.executors.base import Output
from skills_app.executors.failures import reported_failure


async def report(call_id: str, caller: Caller, result: Any = None, error: Any = None) -> Answer:
    """Finish a client-run call, even one that the sweeper gave up on. Only the first report counts."""
    if error is not None:
        result = (error if isinstance(error, dict) else {"message": error}) | {"status": "error"}
        result["message"] = result.get("message") or result.get("error") or "The skill failed."
    while True:
        call = await stored.fetch(call_id, caller.agent)
        if call.sealed.get("answer", {}).get("status") != Status.READY:
            if call.row["status"] in (Status.OK, Status.FAILED) and await _client_run(call):
                return call.answer
            raise Conflict(Text("This call is not waiting for a result."), code="NOT_READY")
        flight = await call.revive(snapshots.current)
        conclude(flight, reported_failure(result) or Output(result))
        flight.duration_ms = (time.time() - call.sealed["flight"]["since"]) * 1000
        if await call.swap(state_row(flight)):
            return flight.answer


async def _client_run(call: stored.StoredCall) -> bool:
    tool = await exact_tool(snapshots.current, call.row["skill"], call.row["version"])
    return tool is None or tool.definition.client_run  # A temporary skill has no stored version.


async def settle(call_id: str, happened: bool, *, operator: str, note: str = "") -> Answer:
    """Record what really became of an `unknown` action."""
    call = await stored.fetch(call_id)
    row, error = call.row, None if happened else outcomes.NOT_DONE
    finding = "An operator found that the action took effect." if happened else outcomes.NOT_DONE.message
    state = State(
        **{name: row[name] for name in ("id", "truncated", "duration_ms", "confirmation")},
        status=Status.OK if happened else Status.FAILED,
        error_code=error.code if error else "",
        error=jsontext.dumps(error.body()) if error else None,
        fault=not happened,
        notes=jsontext.dumps([f"{finding} {note[:2000]}".strip()]),
        decided_by=operator,
        sealed=encryption.seal({}),  # The sweeper finds keys to forget by their seals.
    )
    if row["status"] != Status.UNKNOWN or not await call.swap(state, operator, "call.settle"):
        raise Conflict(Text("The outcome of this call is already known."), code="ALREADY_KNOWN")
    return (await stored.fetch(call_id)).answer
