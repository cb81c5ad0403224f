"""The result of a client-run call, as the agent reports it."""

import time
from typing import Any

from agents_app import database
from agents_app.call_log.writing import statements
from agents_app.call_log.writing.records import as_json
from agents_app.pipeline.access import exact_tool
from agents_app.pipeline.execute import outcome_of
from agents_app.pipeline.finish import answer_and_row
from agents_app.pipeline.logged_calls import late_answers, stored
from agents_app.pipeline.request import Answer
from agents_app.pipeline.values import CheckedCall, Outcome
from agents_app.snapshot.refresh import snapshots
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors.base import Output
from skills_app.executors.failures import reported_failure
from skills_app.offload import threads


async def report(call_id: str, caller: Caller, result: Any = None, error: Any = None) -> Answer:
    """Finish a client-run call, even one that the sweeper or an operator gave up on. Only the first report counts."""
    if error is not None:
        result = (error if isinstance(error, dict) else {"message": error}) | {"status": "error"}
        result["message"] = result.get("message") or result.get("error") or "The skill failed."
    found = await stored.fetch_own(call_id, caller)
    if found.sealed.waiting and found.sealed.answer["status"] == Status.READY:
        call, duration_ms = await found.revive(snapshots.current), (time.time() - found.sealed.waiting.since) * 1000
        outcome = await threads.within(call.budget, caller.agent, result, _outcome, call, result, duration_ms)
        answer, state = await answer_and_row(call, outcome)
        in_time = bool(await database.pool.query(statements.REPORT, [as_json([state]).decode()]))
        if in_time or await database.in_thread(late_answers.record, state):
            return answer
        found = await stored.fetch(call_id)
    if found.row["status"] in (Status.OK, Status.FAILED, Status.UNKNOWN) and await _is_client_run(found):
        return found.answer
    raise Conflict(Text("This call is not waiting for a result."), code="NOT_READY")


def _outcome(call: CheckedCall, result: Any, duration_ms: float) -> Outcome:
    return outcome_of(call, reported_failure(result) or Output(result, size=len(jsontext.encode(result))), duration_ms)


async def _is_client_run(call: stored.StoredCall) -> bool:
    tool = await exact_tool(snapshots.current, call.row["skill"], call.row["version"])
    return tool is None or tool.definition.client_run  # A temporary skill has no stored version.
