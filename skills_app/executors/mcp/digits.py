"""Keeps the digits of long decimals, which the MCP SDK rounds in both directions."""

import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from skills_app.core.values import jsontext

_LONG_NUMBER = re.compile(rb"[0-9.]{16}")


def with_exact_arguments(request: httpx2.Request, message: Any, arguments: dict[str, Any]) -> httpx2.Request:
    """The request for a tool call, with the exact arguments put back if the SDK has rounded or shortened them."""
    if not arguments or message["params"].get("arguments") == arguments:
        return request
    message["params"]["arguments"] = arguments
    headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
    content = jsontext.encode(message)
    return httpx2.Request("POST", request.url, headers=headers, content=content, extensions=request.extensions)


class Recording(httpx2.AsyncByteStream):
    """Adds an answer to `chunks`, as the SDK reads it."""

    def __init__(self, stream: object, chunks: list[bytes]) -> None:
        assert isinstance(stream, httpx2.AsyncByteStream)
        self._stream, self._chunks = stream, chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._chunks.append(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def exact_field(chunks: list[bytes], name: str, rounded: Any) -> Any:
    """A field of the result as the server wrote it."""
    content = b"".join(chunks)
    if rounded is None or not _LONG_NUMBER.search(content):
        return rounded
    for text in [content] if content.lstrip().startswith(b"{") else _events(content):
        match jsontext.json_or_text(text.decode(errors="replace")):
            case {"result": dict(result)} if name in result:
                return result[name]
    return rounded


def _events(stream: bytes) -> list[bytes]:
    """The data of each server-sent event."""
    events = [event.splitlines() for event in stream.replace(b"\r\n", b"\n").split(b"\n\n")]
    return [b"\n".join(line.removeprefix(b"data:") for line in lines if line.startswith(b"data:")) for lines in events]
