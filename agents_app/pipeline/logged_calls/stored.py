"""Calls that are already in the log: reading their answers, and resuming them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from msgspec import structs

from agents_app import database
from agents_app.call_log.tables import CALLS, KEYS, OPEN
from agents_app.pipeline import errors
from agents_app.pipeline.access import exact_tool
from agents_app.pipeline.logged_calls import repeats
from agents_app.pipeline.logged_calls.sealed import Sealed, unseal
from agents_app.pipeline.long_calls import queue
from agents_app.pipeline.long_calls.questions import Questions
from agents_app.pipeline.long_calls.watchers import Watcher
from agents_app.pipeline.masking import hidden_values
from agents_app.pipeline.request import Answer, CallRequest
from agents_app.pipeline.results import attachments
from agents_app.pipeline.values import CheckedCall, Place
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.budget import Budget, work_for
from skills_app.core.caches import cached_property
from skills_app.core.calls.trace_context import Trace
from skills_app.core.calls.vocabulary import Caller, CallError, Channel, Status
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Conflict, KeyReused, NotFound
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.jsontext import storable
from skills_app.executors.base import LARGE_BYTES
from skills_app.offload import threads

_SELECT = f"""
    SELECT id::text, extract(epoch FROM at)::float8 AS at, agent, skill, version, is_action, channel, operator, "user",
        conversation, tool_call_id, parent::text, status, error, result, truncated, notes, duration_ms, confirmation,
        decided_by, verified, presumed, fault, finished_at, sealed, deadline < now() AS overdue,
        replace(key::text, '-', '') AS key, replace(fingerprint::text, '-', '') AS fingerprint,
        EXISTS (SELECT FROM {attachments.ATTACHMENTS} WHERE call = {CALLS}.id AND number > 0) AS has_files
"""
_BY_ID = f"{_SELECT} FROM {CALLS} LEFT JOIN {KEYS} ON call = id WHERE id = %s"
# This also frees any key whose call was never logged, or has been removed. `LIMIT 1` makes Postgres look each call up
# by its id, where a join might read the whole log.
_BY_KEYS = f"""
    WITH freed AS (
        DELETE FROM {KEYS} WHERE key = ANY(%(keys)s::uuid[]) AND (SELECT id FROM {CALLS} WHERE id = call) IS NULL
    )
    {_SELECT} FROM {KEYS}, LATERAL (SELECT * FROM {CALLS} WHERE id = call LIMIT 1) AS {CALLS}
    WHERE key = ANY(%(keys)s::uuid[])
"""
_RESEAL_IF_UNCHANGED = f"UPDATE {CALLS} SET sealed = %s WHERE id = %s AND starts_with(sealed, %s) RETURNING id"
_HELD_ALIKE = "likeness = %(likeness)s AND status = 'awaiting_confirmation'"
# A held call that has expired, but that the sweeper has not ended yet, gives up its likeness to make room for another.
_FIND_HELD = f"""
    WITH expired AS (UPDATE {OPEN} SET likeness = NULL WHERE {_HELD_ALIKE} AND deadline <= now())
    SELECT id::text FROM {OPEN} WHERE {_HELD_ALIKE} AND deadline > now() LIMIT 1
"""


@dataclass
class StoredCall:
    row: database.DictRow

    @property
    def is_large(self) -> bool:
        return len(self.row["sealed"] or "") + len(self.row["result"] or "") > LARGE_BYTES

    @cached_property
    def sealed(self) -> Sealed:
        return unseal(self.row["sealed"])

    @property
    def seal_mark(self) -> str:
        """The start of `sealed`. It is random at each write, so it shows whether the row changed after it was read."""
        mark: str = self.row["sealed"][:64]
        return mark

    @cached_property
    def confirmation(self) -> dict[str, Any]:
        return _parsed(self.row["confirmation"]) or {}

    @cached_property
    def answer(self) -> Answer:
        row, body, waiting = self.row, self.sealed.answer, self.sealed.waiting
        answer = Answer(row["id"], row["tool_call_id"], row["skill"], row["version"], Status(row["status"]))
        answer.acted = waiting.scope.acted if waiting and waiting.scope else self.sealed.acted
        was_held = body.get("status") == Status.AWAITING_CONFIRMATION
        if was_held and (row["overdue"] or answer.status is Status.DECLINED):
            answer.status, answer.error = Status.DECLINED, errors.after_actions(errors.EXPIRED, answer.acted)
            return answer
        # Use the row's masked columns if no answer was sealed, or if the status has changed since it was.
        if body.get("status") != row["status"] or row["presumed"]:
            body = {name: _parsed(row[name]) for name in ("result", "notes", "error")}
        answer.result, answer.notes, answer.truncated = body["result"], body["notes"] or [], row["truncated"]
        answer.error = CallError(**body["error"]) if body["error"] else None
        answer.arguments, answer.confirmation = body.get("arguments"), body.get("confirmation")
        answer.asks_again = bool(row["decided_by"])
        return answer

    async def with_files(self, *, contents: bool = True) -> Answer:
        """Return the answer with its files, progress and questions. Without `contents`, files are only described."""
        if self.row["status"] == Status.RUNNING:
            self.answer.questions = await self.questions.unanswered()
            if latest := await queue.latest(self.row["id"]):
                self.answer.goes_on(latest.report)
        if self.row["has_files"]:
            self.answer.files = await attachments.files_of(self.row["id"], contents=contents)
        return self.answer

    @property
    def questions(self) -> Questions:
        return Questions(self.row["id"], self.row["agent"], self.row["user"])

    @property
    def undecided(self) -> bool:
        return self.answer.status is Status.AWAITING_CONFIRMATION and not self.row["decided_by"]

    def waits_for(self, call_id: str) -> bool:
        return self.answer.status is Status.AWAITING_CONFIRMATION and self.confirmation["call_id"] == call_id

    def belongs_to(self, caller: Caller, *, own_only: bool = False) -> bool:
        """Whether the caller may read this call, which is one of its agent's.

        A call belongs to its user or, if it has none, to its conversation. An application that names no user may read
        any user's call, unless `own_only` is set. A person who signed in reads only their own calls, and nobody who
        uses the agent's key can read those.
        """
        if self.row["verified"] != caller.verified:
            return False
        name = "user" if self.row["user"] else "conversation"
        owner, asker = self.row[name], storable(getattr(caller, name))
        return not owner or owner == asker or not (asker or (own_only and name == "user"))

    async def outermost(self) -> "StoredCall":
        return await (await fetch(self.row["parent"])).outermost() if self.row["parent"] else self

    async def claim_for_client(self, *, in_chat: bool = False, only_chat_counts: bool = False) -> bool:
        """Record that the agent is told to run this client-run action. Returns False if it has been told before.

        With `only_chat_counts`, only an earlier chat reply counts as having told it.
        """
        if self.answer.status is not Status.READY or not self.row["is_action"]:
            return True
        if self.sealed.handed_in_chat if only_chat_counts else self.sealed.handed:
            return False
        marked = structs.replace(self.sealed, handed=True, handed_in_chat=in_chat or self.sealed.handed_in_chat)
        sealed = await threads.in_thread(self.row["agent"], marked.seal) if self.is_large else marked.seal()
        return bool(await database.pool.query(_RESEAL_IF_UNCHANGED, [sealed, self.row["id"], self.seal_mark]))

    async def revive(
        self, snapshot: Snapshot, place: Place | None = None, watcher: Watcher | None = None
    ) -> CheckedCall:
        """Rebuild a call that is held or waits for its client's report, so that any worker can go on with it."""
        row, waiting = self.row, self.sealed.waiting
        assert waiting is not None
        if waiting.temporary:
            tool: Tool | None = Tool(Definition.model_validate(waiting.temporary))
        else:
            tool = await exact_tool(snapshot, row["skill"], row["version"])
        if tool is None:
            raise Conflict(Text("This call's version is not in the store, which has since been restored."))
        caller = Caller(row["agent"], waiting.user, waiting.conversation, waiting.context, sign_in=waiting.sign_in)
        caller = structs.replace(caller, credentials=waiting.credentials)
        request = CallRequest(caller, row["skill"], id=row["tool_call_id"], key=row["key"])
        request.channel, request.operator = Channel(row["channel"]), row["operator"]
        request.trace = Trace(waiting.traceparent, waiting.tracestate)
        watcher = place.workflow.request.watcher if place else watcher
        request.watcher = watcher or (Watcher(can_ask=True) if waiting.can_ask else None)
        masker = hidden_values.masker_for(snapshot, request, tool, waiting.scope, place).also_hiding(waiting.hidden)
        budget, known = Budget(), [waiting.arguments, waiting.context, *(waiting.scope.hidden if waiting.scope else ())]
        budget.loop_work -= work_for(known)
        masker = await threads.finishing(budget, caller.agent, masker.knowing, known)
        return CheckedCall(
            id=row["id"],
            at=row["at"],
            request=request,
            tool=tool,
            masker=masker,
            arguments=waiting.arguments,
            notes=self.sealed.answer.get("notes", []),
            time_left_s=waiting.time_left_s,
            scope=waiting.scope,
            place=place,
            was_decided=bool(self.confirmation),
            is_long=waiting.is_long,
            budget=budget,
        )


async def fetch(call_id: str, agent: str | None = None) -> StoredCall:
    """With `agent`, another agent's call raises the same `NotFound` as one that does not exist."""
    try:
        found = await database.pool.query(_BY_ID, [UUID(call_id)])
    except ValueError:
        found = []
    if not found or agent not in (None, found[0]["agent"]):
        raise no_such_call()
    return await _read(found[0])


async def _read(row: database.DictRow) -> StoredCall:
    """A large answer is decrypted and parsed in a thread now, and not on the event loop when it is first used."""
    call = StoredCall(row)
    if call.is_large:
        await threads.in_thread(row["agent"], lambda: call.answer)
    return call


async def fetch_own(call_id: str, caller: Caller, *, own_only: bool = False) -> StoredCall:
    """Like `fetch`, but another user's call also raises `NotFound`."""
    call = await fetch(call_id, caller.agent)
    if not call.belongs_to(caller, own_only=own_only):
        raise no_such_call()
    return call


async def lookup(
    call_id: str, caller: Caller | None = None, *, own_only: bool = False, contents: bool = True
) -> Answer:
    """A step's id gives its workflow, which is the call that the agent made. Set `own_only` when a model asks."""
    call = await (fetch_own(call_id, caller, own_only=own_only) if caller else fetch(call_id))
    answer = await (await call.outermost()).with_files(contents=contents)
    return answer if caller else for_operators(answer)


def for_operators(answer: Answer) -> Answer:
    return structs.replace(answer, error=answer.error and answer.error.for_operators())


async def claim_for_chat(call_id: str, caller: Caller) -> bool:
    """Whether a chat reply may tell the client to run this call. For an action, that is true only once.

    A `ready` answer to the confirmation does not count, since a chat client runs only the tool calls in a reply.
    """
    return await (await fetch_own(call_id, caller)).claim_for_client(in_chat=True, only_chat_counts=True)


async def first_uses(requests: Sequence[CallRequest]) -> list[database.DictRow]:
    """The logged calls that have these requests' Idempotency-Keys. Raises if a key was used for a different call."""
    by_key = {repeats.key_digest(request): request for request in requests}
    found = await database.pool.query(_BY_KEYS, {"keys": list(by_key)})
    for row in found:
        request = by_key[row["key"]]
        if row["fingerprint"] != await threads.by_size(row["agent"], request.arguments, repeats.fingerprint, request):
            raise KeyReused(Text("This Idempotency-Key was used with another skill, user or arguments."))
    return found


async def replay(request: CallRequest) -> Answer:
    """The present state of the call that first used this Idempotency-Key."""
    found = await first_uses([request])
    call = await _read(found[0]) if found else None
    if call and call.sealed.joined:
        if call.row["status"] == Status.DECLINED:
            return await answer_of_joined(call.sealed.joined, request)
        call = await fetch(call.sealed.joined)  # The call was rescued, and the agent got the rescue's answer.
    return await _answer_again(call, request)


async def held_alike(likeness: str | None) -> str | None:
    """The id of the held call with this likeness. None if that has expired or been decided in the meantime."""
    found = await database.pool.query(_FIND_HELD, {"likeness": likeness})
    return found[0]["id"] if found else None


async def answer_of_joined(call_id: str, request: CallRequest) -> Answer:
    answer = await _answer_again(await fetch(call_id), request)
    answer.notes = [*answer.notes, errors.JOINED]
    return answer


async def _answer_again(call: StoredCall | None, request: CallRequest) -> Answer:
    in_chat = request.channel is Channel.CHAT
    if call and not request.key:  # `IN_PROGRESS` asks the agent to retry, which is safe only with a key.
        if not await call.claim_for_client(in_chat=in_chat):
            call.answer.status = Status.RUNNING
    elif call is None or await _must_wait_for(call) or not await call.claim_for_client(in_chat=in_chat):
        message = Text("The call with this Idempotency-Key is still running.")
        raise Conflict(message, Text("Try again after the time in Retry-After."), code="IN_PROGRESS", retry_after=1)
    answer = await call.with_files()
    answer.is_repeat = bool(request.key)
    answer.id = request.id or answer.id  # The model may have given its retry a new id, and must get that back.
    return answer


async def _must_wait_for(call: StoredCall) -> bool:
    """Whether a repeat must come back later. A long call's repeat need not: like the call, it is answered `running`."""
    return call.row["status"] == Status.RUNNING and not await queue.latest(call.row["id"])


def no_such_call() -> NotFound:
    return NotFound(Text("There is no such call."))


def _parsed(text: str | None) -> Any:
    return None if text is None else jsontext.reread(text)
