"""Calls that are already in the log: reading their answers, and taking them up again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from agents_app import database
from agents_app.call_log import statements
from agents_app.call_log.records import State, as_json
from agents_app.pipeline import outcomes, rows
from agents_app.pipeline.flight import Flight, Progress, Scope
from agents_app.pipeline.messages import Answer, CallRequest
from agents_app.pipeline.versions import exact_tool, redactor_for
from agents_app.snapshot import Snapshot
from agents_app.tools import Tool
from skills_app import encryption
from skills_app.core import jsontext
from skills_app.core.call import Caller, CallError, Status
from skills_app.core.definition import Definition
from skills_app.core.errors import Conflict, KeyReused, NotFound
from skills_app.core.text import Text

_SELECT = """
    SELECT id::text, extract(epoch FROM at)::float8 AS at, agent, skill, version, is_action, channel, "user",
        tool_call_id, parent::text, status, error, result, truncated, notes, duration_ms, confirmation,
        decided_by, key, fingerprint, sealed, deadline < now() AS overdue
    FROM agents_app_call
"""
_CLAIM = "UPDATE agents_app_call SET sealed = %s WHERE id = %s AND sealed = %s RETURNING id"


@dataclass
class StoredCall:
    row: database.DictRow

    @cached_property
    def sealed(self) -> dict[str, Any]:
        return encryption.unseal(self.row["sealed"]) if self.row["sealed"] else {}

    @cached_property
    def confirmation(self) -> dict[str, Any]:
        return _parsed(self.row["confirmation"]) or {}

    @cached_property
    def answer(self) -> Answer:
        row = self.row
        answer = Answer(row["id"], row["tool_call_id"], row["skill"], row["version"], Status(row["status"]))
        body = self.sealed.get("answer", {})
        # Sealed while it was held, and since overdue or ended by the sweeper.
        if body.get("status") == Status.AWAITING_CONFIRMATION and (row["overdue"] or answer.status is Status.DECLINED):
            acted = (self.sealed["flight"]["scope"] or {}).get("acted", [])
            answer.status, answer.error = Status.DECLINED, outcomes.after_actions(outcomes.EXPIRED, acted)
            return answer
        # Otherwise nothing was masked, or the sweeper has ended the call since it was sealed.
        if body.get("status") != row["status"]:
            body = {name: _parsed(row[name]) for name in ("result", "notes", "error")}
        answer.result, answer.notes, answer.truncated = body["result"], body["notes"] or [], row["truncated"]
        answer.error = CallError(**body["error"]) if body["error"] else None
        answer.arguments, answer.confirmation = body.get("arguments"), body.get("confirmation")
        answer.asks_again = bool(row["decided_by"])
        return answer

    @property
    def undecided(self) -> bool:
        return self.answer.status is Status.AWAITING_CONFIRMATION and not self.row["decided_by"]

    def waits_for(self, call_id: str) -> bool:
        return self.answer.status is Status.AWAITING_CONFIRMATION and self.confirmation["call_id"] == call_id

    async def outermost(self) -> "StoredCall":
        return await (await fetch(self.row["parent"])).outermost() if self.row["parent"] else self

    async def hand_over(self, *, unless: str = "handed", in_chat: bool = False) -> bool:
        """False if this is a client-run action that the agent has already been told to run."""
        if self.answer.status is not Status.READY or not self.row["is_action"]:
            return True
        marks = {"handed": True} | ({"handed_in_chat": True} if in_chat else {})
        claim = [encryption.seal(self.sealed | marks), self.row["id"], self.row["sealed"]]
        return not self.sealed.get(unless) and bool(await database.pool.query(_CLAIM, claim))

    async def revive(self, snapshot: Snapshot) -> Flight:
        """The flight of a call that is held or that waits for its client, in whichever worker is asked."""
        row, state = self.row, self.sealed["flight"]
        if state["temporary"]:
            tool: Tool | None = Tool(Definition.model_validate(state["temporary"]))
        else:
            tool = await exact_tool(snapshot, row["skill"], row["version"])
        assert tool is not None  # Versions are never deleted.
        caller = Caller(row["agent"], state["user"], state["conversation"], state["context"])
        request = CallRequest(caller, row["skill"], key=row["key"], channel=row["channel"])
        request.traceparent = state["traceparent"]
        answer = Answer(row["id"], row["tool_call_id"], row["skill"], row["version"], notes=self.answer.notes)
        answer.confirmation = self.confirmation or None
        scope = Scope(**state["scope"]) if state["scope"] else None
        return Flight(
            request,
            answer,
            row["at"],
            redactor_for(snapshot, [tool], scope).knowing(state["arguments"]),
            tool,
            arguments=state["arguments"],
            parent=row["parent"],
            depth=state["depth"],
            scope=scope,
            progress=Progress(**state["progress"]) if state["progress"] else None,
            time_left_s=state["time_left_s"],
            duration_ms=row["duration_ms"],
            shown_question=self.confirmation.get("message", ""),
            decided_by=row["decided_by"],
        )

    async def swap(self, state: State, operator: str = "", action: str = "") -> bool:
        """Write a new state unless someone else got there first. An operator's change is audited."""
        parameters = {name: self.row[name] for name in ("id", "status", "sealed")} | {
            "row": as_json([state]).decode(),
            "actor": operator,
            "action": action,
            "before": jsontext.dumps({"status": self.row["status"]}),
            "after": jsontext.dumps({"status": state.status}),
        }
        return bool(await database.pool.query(statements.SWAP, parameters))


async def fetch(call_id: str, agent: str | None = None) -> StoredCall:
    """With `agent`, another agent's call is as absent as one that never was."""
    try:
        found = await database.pool.query(f"{_SELECT} WHERE id = %s", [UUID(call_id)])
    except ValueError:
        found = []
    if not found or agent not in (None, found[0]["agent"]):
        raise NotFound(Text("There is no such call."))
    return StoredCall(found[0])


async def lookup(call_id: str, caller: Caller | None = None) -> Answer:
    """A step's id gives its workflow, which is the call that the agent made."""
    call = await fetch(call_id, caller.agent if caller else None)
    return (await call.outermost()).answer


async def claim_for_chat(call_id: str, caller: Caller) -> bool:
    """Once for an action. A chat's client runs what is in a reply, even if it also heard `ready` on confirming."""
    return await (await fetch(call_id, caller.agent)).hand_over(unless="handed_in_chat", in_chat=True)


async def first_uses(requests: Sequence[CallRequest]) -> list[database.DictRow]:
    """The calls that already hold these requests' Idempotency-Keys, each of which must be the same call."""
    by_key = {rows.key_digest(request): request for request in requests}
    found = await database.pool.query(f"{_SELECT} WHERE key = ANY(%s)", [list(by_key)])
    if any(row["fingerprint"] != rows.fingerprint(by_key[row["key"]]) for row in found):
        raise KeyReused(Text("This Idempotency-Key was used with another skill, user or arguments."))
    return found


async def replay(request: CallRequest) -> Answer:
    """The present state of the call that first used this Idempotency-Key."""
    call = next(map(StoredCall, await first_uses([request])), None)
    in_chat = request.channel == "chat"
    if call is None or call.row["status"] == Status.RUNNING or not await call.hand_over(in_chat=in_chat):
        message = Text("The call with this Idempotency-Key is still running.")
        raise Conflict(message, Text("Try again after the time in Retry-After."), code="IN_PROGRESS", retry_after=1)
    answer = call.answer
    answer.id = request.id or answer.id  # The model may have given its retry a new id, and must get that back.
    return answer


def _parsed(text: str | None) -> Any:
    return None if text is None else json.loads(text)
