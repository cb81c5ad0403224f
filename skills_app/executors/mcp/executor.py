"""The `mcp` executor: tools of an upstream MCP server, through the official client.

Importing this module loads the MCP SDK, so callers import it when they first need it.
"""

import asyncio
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from mcp_types import CallToolResult

from skills_app.connections.credentials import Credentials
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import McpExecutor
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Delivery, Job, Output, UpdateMemo
from skills_app.executors.mcp.answers import failure_of, input_required, output_of, refuses_parameters
from skills_app.executors.mcp.listing import Listing
from skills_app.executors.mcp.sessions import Sessions
from skills_app.executors.mcp.transport import ToolCall, current_call

MAX_TOOLS = 10_000
LIST_TIMEOUT_S = 30
_SDK_ERRORS = (MCPError, ValueError, RuntimeError)


async def list_tools(connection: UnsealedConnection) -> list[dict[str, Any]]:
    """Every tool of the server, as the JSON that it sent. Raises `Failure`."""
    upstream = Upstream(Credentials(connection))
    try:
        async with asyncio.timeout(LIST_TIMEOUT_S):
            return await upstream.tools()
    except TimeoutError:
        raise failures.unreachable(connection, f"no list within {LIST_TIMEOUT_S} s") from None
    finally:
        await upstream.close()


class Upstream:
    def __init__(self, credentials: Credentials, update_memo: UpdateMemo | None = None) -> None:
        self._connection = credentials.connection
        self._sessions = Sessions(credentials, [self._take_tools, self._stop_at_questions], update_memo)
        self._listing: Listing | None = None

    async def run(self, job: Job, executor: McpExecutor) -> Output:
        call = ToolCall(job.delivery, job.definition.is_action, job.arguments)
        outside = current_call.set(call)
        try:
            try:
                result = await self._call(job, executor, call)
            except SessionNotFoundError:
                # The server refused the request without running it, so even an action may be sent on a new session.
                result = await self._call(job, executor, call)
        except _SDK_ERRORS as error:
            failure = call.failure or failure_of(error, self._connection, call.status)
            failure.uncertain &= job.delivery.sent
            raise failure from None
        finally:
            call.abandoned = True
            current_call.reset(outside)
        if call.answer:
            result.structured_content = call.answer.exact(result.structured_content)
        return output_of(result, self._connection)

    async def _call(self, job: Job, executor: McpExecutor, call: ToolCall) -> CallToolResult:
        meta: Any = {"traceparent": job.traceparent} if job.traceparent else None
        async with self._sessions.use(job.caller, job.delivery) as session:
            try:
                return await session.client.call_tool(executor.tool, job.arguments, meta=meta)
            except SessionNotFoundError:
                job.delivery.sent, job.delivery.waited = False, True
                await session.forget()
                raise
            except MCPError:
                if call.status == 400 and not session.transport.session_id:
                    # The server may have been replaced by one that wants a session. A new handshake will tell.
                    session.retire()
                raise

    async def tools(self) -> list[dict[str, Any]]:
        try:
            try:
                return await self._list()
            except SessionNotFoundError:
                return await self._list()  # From the start, since a cursor may have ended with its session.
        except SessionNotFoundError as error:
            raise failure_of(error, self._connection) from None

    async def _list(self) -> list[dict[str, Any]]:
        listing = self._listing = Listing()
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
                        raise failure_of(error, self._connection, session.transport.status) from None
                    listing.cursor = None  # An empty cursor is still a cursor, but this server meant "no more".
                if listing.cursor is None:
                    return list(listing.tools.values())
        message = Text("{connection} lists more than {limit} tools.", connection=self._connection.name, limit=MAX_TOOLS)
        raise failures.downstream(message)

    async def _take_tools(self, message: Any, call_next: Any) -> Any:
        """Take the tools out of a list before the SDK validates it, since one malformed tool would fail them all."""
        result = await call_next(message)
        tools = result.get("tools") or []
        if self._listing is None or message.method != "tools/list" or not isinstance(tools, list):
            return result
        self._listing.add(tools, result.get("nextCursor"))
        return {**result, "tools": [], "nextCursor": None}

    async def _stop_at_questions(self, message: Any, call_next: Any) -> Any:
        """`input_required` means that the tool has not run. Fail if it has questions; otherwise the SDK retries."""
        result = await call_next(message)
        if result.get("resultType") == "input_required" and (call := current_call.get()):
            call.delivery.sent, call.delivery.waited = False, True
            if isinstance(requests := result.get("inputRequests"), dict) and requests:
                raise input_required(requests, self._connection)
        return result

    async def close(self) -> None:
        await self._sessions.close()
