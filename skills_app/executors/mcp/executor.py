"""The `mcp` executor: tools of an upstream MCP server, through the official client.

Importing this module loads the MCP SDK, so callers import it when they first need it.
"""

import asyncio
import time
from functools import partial
from typing import Any

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import CallToolResult
from pydantic import ValidationError

from skills_app.connections.credentials import Credentials
from skills_app.core.calls.user_tokens import Bearer
from skills_app.core.calls.vocabulary import Report
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import McpExecutor
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import NO_HOOKS, Delivery, Failure, Hooks, Job, Listener, Output
from skills_app.executors.mcp.answers import failure_of, input_required, note_on_unanswered, refuses_parameters
from skills_app.executors.mcp.bulk import outline
from skills_app.executors.mcp.digits import exact_field
from skills_app.executors.mcp.listing import Listing, current_listing
from skills_app.executors.mcp.mending import mended
from skills_app.executors.mcp.questions import MAX_ROUNDS, InputRequired, OlderQuestions
from skills_app.executors.mcp.results import is_large, output_of
from skills_app.executors.mcp.sessions import Sessions
from skills_app.executors.mcp.stdio.session import START_TIMEOUT_S
from skills_app.executors.mcp.transport import ToolCall, current_call
from skills_app.offload import threads

MAX_TOOLS = 10_000
LIST_TIMEOUT_S = 30
_SDK_ERRORS = (MCPError, ValueError, RuntimeError)


async def list_tools(
    connection: UnsealedConnection,
    hooks: Hooks = NO_HOOKS,
    timeout_s: int = LIST_TIMEOUT_S,
    bearer: Bearer | None = None,
) -> list[dict[str, Any]]:
    """Every tool of the server, as the JSON that it sent. Raises `Failure`."""
    upstream = Upstream(Credentials(connection, bearer), hooks)
    timeout_s += START_TIMEOUT_S if connection.command else 0
    try:
        async with asyncio.timeout(timeout_s):
            return await upstream.tools(time.monotonic() + timeout_s)
    except TimeoutError:
        raise failures.unreachable(connection, f"no list within {timeout_s} s") from None
    finally:
        await upstream.close()


class Upstream:
    def __init__(self, credentials: Credentials, hooks: Hooks = NO_HOOKS) -> None:
        self._connection, self._hooks = credentials.connection, hooks
        middleware = [self._take_tools, self._stop_at_questions, _mend_result]
        options = {"middleware": middleware, "validate_tool_results": False}
        self._older_questions = OlderQuestions(self._connection)
        self._sessions = Sessions(credentials, options | {"elicitation_callback": self._older_questions.answer}, hooks)

    async def run(self, job: Job, executor: McpExecutor) -> Output:
        call = ToolCall(job.delivery, job.definition.is_action, job.arguments, job.listener)
        try:
            output = await self._run(job, executor, call)
        except Failure as failure:
            # An older server usually gives up when its question is refused. Then the question is the real cause.
            if call.unanswered and not isinstance(failure, failures.Transient):
                raise input_required(call.unanswered, self._connection) from None
            raise
        if call.unanswered:
            output.notes = [note_on_unanswered(call.unanswered)]
        return output

    async def _run(self, job: Job, executor: McpExecutor, call: ToolCall) -> Output:
        outside = current_call.set(call)
        try:
            try:
                result = await self._call_with_replies(job, executor, call)
            except (SessionNotFoundError, ConnectionClosedError):
                if job.delivery.sent:
                    raise
                # The server refused the request or never read it, so even an action may be sent on a new session.
                call.failure = None
                result = await self._call_with_replies(job, executor, call)
            if call.bulk.fields:
                await threads.in_thread(job.caller.agent, call.bulk.put_back, result)
        except _SDK_ERRORS as error:
            failure = call.failure or failure_of(error, self._connection, call.status)
            failure.uncertain &= job.delivery.sent
            if isinstance(error, ValidationError):
                failure.raw = b"".join(call.answer).decode(errors="replace")
            raise failure from None
        finally:
            call.abandoned = True
            current_call.reset(outside)
        if not call.bulk.fields:
            result.structured_content = exact_field(call.answer, "structuredContent", result.structured_content)
        if call.bulk.fields or is_large(result):
            return await threads.in_thread(job.caller.agent, output_of, result, self._connection)
        return output_of(result, self._connection)

    async def _call_with_replies(self, job: Job, executor: McpExecutor, call: ToolCall) -> CallToolResult:
        given: dict[str, Any] = {"progress_callback": partial(_report, job.listener)} if job.listener else {}
        for _ in range(MAX_ROUNDS):
            try:
                return await self._call(job, executor, call, given)
            except InputRequired as asked:
                replies = await asked.replies(job.listener, self._connection)
                given |= {"input_responses": replies, "request_state": asked.state}
        raise failures.downstream(Text("{connection} asks questions without end.", connection=self._connection.name))

    async def _call(self, job: Job, executor: McpExecutor, call: ToolCall, given: dict[str, Any]) -> CallToolResult:
        meta: Any = job.trace.headers() or None
        bearer = job.bearers.get(self._connection.name)
        async with self._sessions.use(job.caller, job.delivery, bearer) as session:
            try:
                with self._older_questions.during(call, session.client):
                    return await session.client.call_tool(executor.tool, outline(job.arguments), meta=meta, **given)
            except SessionNotFoundError:
                job.delivery.did_not_run()
                await session.forget()
                raise
            except ConnectionClosedError as error:
                if session.wire:
                    call.failure = session.explain(error)
                    session.retire()
                raise
            except MCPError as error:
                if call.status == 400 and session.is_stateless:
                    # The server may have been replaced by one that wants a session. A new handshake will tell.
                    session.retire()
                elif await session.is_lost(error, call.status):
                    await session.forget()
                    if 400 <= call.status < 500:  # With any other status, the tool may have run.
                        job.delivery.did_not_run()
                        raise SessionNotFoundError(error.code, error.message) from None
                raise

    async def tools(self, deadline: float) -> list[dict[str, Any]]:
        """Every tool of the server.

        If the server is busy, it waits and tries again, for as long as the deadline allows.
        """
        while True:
            try:
                return await self._list_in_any_session()
            except failures.Busy as busy:
                if time.monotonic() + busy.wait_s >= deadline:
                    raise
                await asyncio.sleep(busy.wait_s)

    async def _list_in_any_session(self) -> list[dict[str, Any]]:
        try:
            try:
                return await self._list()
            except SessionNotFoundError:
                return await self._list()  # Start from the first page, since a cursor may have ended with its session.
        except SessionNotFoundError as error:
            raise failure_of(error, self._connection) from None

    async def _list(self) -> list[dict[str, Any]]:
        current_listing.set(listing := Listing())
        await self._hooks.wait_turn()
        async with self._sessions.use(None, Delivery()) as session:
            assert isinstance(session.client, Client)  # Listing never joins another worker's session.
            while len(listing.tools) <= MAX_TOOLS:
                try:
                    await session.client.list_tools(cursor=listing.cursor)
                except SessionNotFoundError:
                    await session.forget()
                    raise
                except _SDK_ERRORS as error:
                    if listing.cursor != "" or not refuses_parameters(error):
                        raise session.explain(error) from None
                    listing.cursor = None  # An empty cursor is still a cursor, but this server meant "no more".
                if listing.cursor is None:
                    return list(listing.tools.values())
                await self._hooks.wait_turn()
        message = Text("{connection} lists more than {limit} tools.", connection=self._connection.name, limit=MAX_TOOLS)
        raise failures.downstream(message)

    async def _take_tools(self, message: Any, call_next: Any) -> Any:
        """Take the tools out of a list before the SDK validates it, since one malformed tool would fail them all."""
        result = await call_next(message)
        listing, tools = current_listing.get(), result.get("tools") or []
        if listing is None or message.method != "tools/list" or not isinstance(tools, list):
            return result
        listing.add(exact_field(listing.answer, "tools", tools) or [], result.get("nextCursor"))
        return {**result, "tools": [], "nextCursor": None}

    async def _stop_at_questions(self, message: Any, call_next: Any) -> Any:
        """Raise `InputRequired` if the server has questions.

        An `input_required` result means that the tool has not run. If it holds no questions, the SDK calls again.
        """
        result = await call_next(message)
        if result.get("resultType") == "input_required" and (call := current_call.get()):
            call.delivery.did_not_run()
            if isinstance(requests := result.get("inputRequests"), dict) and requests:
                raise InputRequired(requests, result.get("requestState"))
        return result

    def stop_processes(self) -> None:
        self._sessions.stop_processes()

    async def close(self) -> None:
        await self._sessions.close()


async def _mend_result(message: Any, call_next: Any) -> Any:
    result = await call_next(message)
    return mended(result) if message.method == "tools/call" else result


async def _report(listener: Listener, progress: float, total: float | None, message: str | None) -> None:
    listener.progress(Report(progress, total, message or ""))
