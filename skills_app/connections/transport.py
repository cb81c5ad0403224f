"""A connection as the openai and mcp packages need it: an httpx2 transport that holds its credentials."""

from collections.abc import AsyncIterator

import httpx2

from skills_app.connections.credentials import Credentials, proxy_for
from skills_app.executors import failures

ENDLESS = "agent-skills/endless"
"""A request's extension: its answer is a stream of many answers, and whoever reads it limits each of them."""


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
        # Ask for no compression, so that the size limit applies to the answer as it will be held in memory.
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
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        if not request.extensions.get(ENDLESS):
            response.stream = _Bounded(response.stream)
        return response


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
