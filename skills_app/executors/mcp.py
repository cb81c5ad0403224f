"""The `mcp` executor: tools of an upstream MCP server, through the official client.

Importing this module loads the MCP SDK, so callers import it when they first need it.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, ContentBlock

from skills_app.core import jsontext
from skills_app.core.definition import McpExecutor
from skills_app.core.endpoint import Endpoint
from skills_app.core.jsontext import json_or_text
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Failure, Job, Output
from skills_app.executors.credentials import Credentials
from skills_app.executors.transport import ConnectionTransport

MAX_TOOLS = 10_000
LIST_TIMEOUT_S = 30
_CONNECT_TIMEOUT_S = 15
_HTTP_FAULT = "agent-skills/http"


async def list_tools(endpoint: Endpoint) -> list[dict[str, Any]]:
    """Every tool of the server, as on the wire. Raises `Failure`."""
    upstream = Upstream(Credentials(endpoint))
    try:
        async with asyncio.timeout(LIST_TIMEOUT_S):
            return await upstream.tools()
    except TimeoutError:
        raise failures.unreachable(endpoint, f"no list within {LIST_TIMEOUT_S} s") from None
    finally:
        await upstream.close()


class Upstream:
    """One client that all calls share. It connects on first use, and again after losing its session."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._endpoint = credentials.endpoint
        self._client: asyncio.Future[Client] | None = None
        self._listed: list[dict[str, Any]] | None = None
        self._holders: dict[asyncio.Future[Client], asyncio.Task[None]] = {}

    async def run(self, job: Job, executor: McpExecutor) -> Output:
        meta: Any = {"traceparent": job.traceparent} if job.traceparent else None
        with _as_failure(self._endpoint):
            job.delivery.waited |= not (self._client and self._client.done())
            client = await self._connected()
            await self._credentials.headers(job.delivery)
            try:
                await job.delivery.begin()
                result = await client.call_tool(executor.tool, job.arguments, meta=meta)
            except SessionNotFoundError:
                # The server turned the request away unread, so even an action may be sent on a new session.
                job.delivery.sent, job.delivery.waited = False, True
                client = await self._connected(lost=client)
                await job.delivery.begin()
                result = await client.call_tool(executor.tool, job.arguments, meta=meta)
        return _output(result, self._endpoint)

    async def tools(self) -> list[dict[str, Any]]:
        tools = self._listed = []
        cursor = None
        with _as_failure(self._endpoint):
            client = await self._connected()
            while len(tools) <= MAX_TOOLS:
                page = await client.list_tools(cursor=cursor)
                if (cursor := page.next_cursor) is None:
                    return tools
        message = Text("{connection} lists more than {limit} tools.", connection=self._endpoint.name, limit=MAX_TOOLS)
        raise failures.downstream(message)

    async def _take_tools(self, message: Any, call_next: Any) -> Any:
        """The SDK would refuse a whole list over one malformed tool, so the tools are taken before it looks."""
        result = await call_next(message)
        if self._listed is None or message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._listed += result["tools"]
        return {**result, "tools": []}

    async def close(self) -> None:
        for holder in self._holders.values():
            holder.cancel()
        await asyncio.gather(*self._holders.values(), return_exceptions=True)

    async def _connected(self, lost: Client | None = None) -> Client:
        if lost and self._client and self._client.done() and self._client.result() is lost:
            # Calls still on the old session get a moment to learn of the loss themselves.
            asyncio.get_running_loop().call_later(_CONNECT_TIMEOUT_S, self._holders[self._client].cancel)
            self._client = None
        if self._client is None:
            self._client = asyncio.get_running_loop().create_future()
            self._holders[self._client] = asyncio.create_task(self._hold(self._client))
        return await asyncio.shield(self._client)

    async def _hold(self, ready: asyncio.Future[Client]) -> None:
        """The SDK's client must be entered and left by one task, which no single call may own."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                transport = _TellingTransport(self._credentials)
                http = httpx2.AsyncClient(transport=transport, timeout=None, trust_env=False)
                streams = streamable_http_client(
                    self._endpoint.url,
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=failures.MAX_ANSWER_BYTES,
                    keep_open_on_network_error=True,
                )
                client = Client(streams, validate_tool_results=False, cache=None, middleware=[self._take_tools])
                async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                    ready.set_result(await stack.enter_async_context(client))
                await asyncio.Event().wait()
        except Exception as error:
            if not ready.done():
                failure = _failure(error, self._endpoint)
                failure.uncertain = False
                ready.set_exception(failure)
                ready.exception()  # Marks it as seen, in case every caller has timed out.
        finally:
            ready.cancel()
            del self._holders[ready]
            if self._client is ready:
                self._client = None


class _TellingTransport(ConnectionTransport):
    """The SDK reports every HTTP fault alike. This keeps the facts that decide between failed and unknown."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method != "POST":
            return await super().handle_async_request(request)
        try:
            response = await super().handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            return _fault(503, None, repr(error))
        except Failure as failure:
            return _fault(503, None, failure.raw or failure.error.message)
        if response.status_code == 400 and "mcp-session-id" in request.headers:
            # The specification says 404 for a forgotten session, but many servers say 400.
            body = await response.aread()
            return httpx2.Response(404 if b"session" in body.lower() else 400, headers=response.headers, content=body)
        if response.status_code not in (401, 403, 407, 429, 502, 503, 504):
            return response
        await response.aclose()
        return _fault(response.status_code, response.status_code, "")


def _fault(status: int, answered: int | None, cause: str) -> httpx2.Response:
    error = {"code": INTERNAL_ERROR, "message": cause, "data": {_HTTP_FAULT: answered}}
    return httpx2.Response(status, json={"jsonrpc": "2.0", "id": None, "error": error})


@contextlib.contextmanager
def _as_failure(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (MCPError, ValueError, RuntimeError) as error:
        raise _failure(error, endpoint) from None


def _failure(error: BaseException, endpoint: Endpoint) -> Failure:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Failure):
        return error
    if isinstance(error, TimeoutError):
        return failures.unreachable(endpoint, f"no answer within {_CONNECT_TIMEOUT_S} s")
    if isinstance(error, ConnectionClosedError):
        return failures.interrupted(endpoint, error)
    if isinstance(error, MCPError) and isinstance(error.data, dict) and _HTTP_FAULT in error.data:
        status = error.data[_HTTP_FAULT]
        return failures.bad_status(endpoint, status) if status else failures.unreachable(endpoint, error.message)
    refused = isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)
    return failures.reported(endpoint, str(error), str(error), uncertain=not refused)


def _output(result: CallToolResult, endpoint: Endpoint) -> Output:
    text = "\n".join(map(_block_text, result.content))
    if result.is_error:
        detail = text or jsontext.dumps(result.structured_content)
        raise failures.reported(endpoint, detail, detail)
    if result.structured_content is not None:
        return Output(result.structured_content)
    return Output(json_or_text(text), text)


def _block_text(block: ContentBlock) -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    if block.type == "resource":
        return getattr(block.resource, "text", f"[A binary file, which cannot be shown: {block.resource.uri}]")
    return f"[{block.mime_type} content, which cannot be shown]"
