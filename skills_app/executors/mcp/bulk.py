"""Keeps large arguments and results from the MCP SDK, which would copy them several times on the event loop."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
from mcp_types import CallToolResult

from skills_app.core.budget import is_heavy, work_for
from skills_app.core.values import jsontext
from skills_app.executors.base import LARGE_BYTES

_MOST_FIELDS, _MOST_WORK = 100, 500


class _Answer(msgspec.Struct):
    jsonrpc: str
    id: str | int
    result: dict[str, msgspec.Raw]


def outline(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to give the SDK. If they are large, it gets only the short ones, which it may repeat in headers.

    Our transports put the full arguments back before they send the request.
    """
    if not is_heavy(arguments):
        return arguments
    fields = islice(arguments.items(), _MOST_FIELDS)
    return {name: value for name, value in fields if work_for(value) <= _MOST_WORK}


class Bulk:
    """The content of a large result, still as the server wrote it."""

    def __init__(self) -> None:
        self.fields: dict[str, msgspec.Raw] = {}

    def take_from(self, message: bytes) -> bytes:
        """Keep the content of a large tool result, and return the message without it. Other messages are unchanged."""
        if len(message) <= LARGE_BYTES:
            return message
        try:
            answer = msgspec.json.decode(message, type=_Answer)
        except (ValueError, RecursionError):
            return message
        if "content" not in answer.result:
            return message
        self.fields = {name: answer.result.pop(name) for name in {"content", "structuredContent"} & set(answer.result)}
        answer.result["content"] = msgspec.Raw(b"[]")
        return msgspec.json.encode(answer)

    def take_from_events(self, lines: Iterable[bytes]) -> bytes:
        """Like `take_from`, for whole lines of an event stream, each with its line ending."""
        return b"".join(self._take_from_line(line) for line in lines)

    def put_back(self, result: CallToolResult) -> None:
        """Parse the kept content into the result, or raise ValueError. It is slow, so run it in a thread."""
        parsed = {name: _parsed(text) for name, text in self.fields.items()}
        result.content = CallToolResult.model_validate({"content": parsed["content"]}, by_name=False).content
        result.structured_content = parsed.get("structuredContent")

    def _take_from_line(self, line: bytes) -> bytes:
        if len(line) <= LARGE_BYTES or not line.startswith(b"data:"):
            return line
        data = line.rstrip(b"\r\n")
        return b"data:" + self.take_from(data.removeprefix(b"data:")) + line[len(data) :]


def _parsed(text: msgspec.Raw) -> Any:
    return jsontext.loads(bytes(text).decode(errors="replace"))
