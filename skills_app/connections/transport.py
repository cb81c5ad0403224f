"""A connection as the openai and mcp packages need it: an httpx2 transport that holds its credentials."""

import asyncio
from collections.abc import AsyncIterator

import httpx2

from skills_app.connections.credentials import Credentials, proxy_for
from skills_app.executors import failures

ENDLESS = "agent-skills/endless"
"""Set this extension on a request whose answer is an endless stream of events.

The stream then has no size limit, so its reader must limit each event.
"""


class AnswerTooLarge(httpx2.ReadError):
    pass


class ConnectionTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, credentials: Credentials, keep_alive: bool = True) -> None:
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=20 if keep_alive else 0, keepalive_expiry=4
        )
        super().__init__(verify=credentials.tls, proxy=proxy_for(credentials.connection.url), limits=limits)
        self.credentials = credentials

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = await self.credentials.headers()
        # Drop cookies, since callers share this client, and credentials that the library took from the environment.
        for name in ("Authorization", "Cookie", "OpenAI-Organization", "OpenAI-Project"):
            request.headers.pop(name, None)
        request.headers.update(httpx2.Headers(headers, encoding="utf-8"))
        # Compression would gain little, and hold back a stream's events. A server may compress all the same.
        request.headers["Accept-Encoding"] = "identity"
        if query := self.credentials.connection.query:
            # A copy, because the libraries log the original's URL and quote it in their errors.
            url = request.url.copy_merge_params(query)
            request = httpx2.Request(
                request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
            )
        response = await super().handle_async_request(request)
        if response.status_code == 401:
            self.credentials.refused(headers)
        if "Content-Encoding" in response.headers:
            response = _unpacked(response, request)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        if not request.extensions.get(ENDLESS):
            response.stream = _Bounded(response.stream)
        return response


def _unpacked(packed: httpx2.Response, request: httpx2.Request) -> httpx2.Response:
    """Unpack here, so that the size limit applies to the answer as it will be held in memory."""
    packed.request = request
    headers = [each for each in packed.headers.raw if each[0].lower() not in (b"content-encoding", b"content-length")]
    return httpx2.Response(packed.status_code, headers=headers, stream=_Unpacking(packed), extensions=packed.extensions)


class _Unpacking(httpx2.AsyncByteStream):
    def __init__(self, packed: httpx2.Response) -> None:
        self._packed = packed

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._packed.aiter_bytes():  # Each chunk is at most a megabyte.
                yield chunk
                await asyncio.sleep(0)  # Let other calls run, since one read may unpack to hundreds of chunks.
        except httpx2.DecodingError as error:
            raise httpx2.ReadError(f"the answer cannot be unpacked: {error}") from None

    async def aclose(self) -> None:
        await self._packed.aclose()


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > failures.MAX_ANSWER_BYTES:
                raise AnswerTooLarge(f"the answer is larger than {failures.MAX_ANSWER_BYTES >> 20} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
