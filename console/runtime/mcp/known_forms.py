"""Answers a list or a call without the SDK, once the SDK has accepted a request of the same form.

A request's form is the part that the SDK validates: its method, its tool's name, and the protocol's own headers and
`_meta`. A client repeats a few forms thousands of times, and validating one costs several times as much as making the
list itself.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

from mcp.shared.exceptions import MCPError
from starlette.requests import Request
from starlette.responses import Response

from agents_app.pipeline import Answer
from console.runtime.http import EncodedJson
from console.runtime.mcp import tools
from console.runtime.mcp.running_call import Client
from console.runtime.mcp.server import Visit, call_request, make_call, may_speak
from skills_app.core.calls.vocabulary import Status
from skills_app.core.values import jsontext

MAX_FORMS = 2048
MAX_FORM_BYTES = 4096

_HEADERS = {b"accept", b"content-type", b"mcp-protocol-version", b"mcp-method", b"mcp-name", b"mcp-session-id"}
_PARAMETERS = {"tools/list": {"_meta"}, "tools/call": {"_meta", "name", "arguments"}}
_ENDED = (Status.OK, Status.REJECTED, Status.FAILED)
# The fields of a result that differ from one request to the next.
_CONTENT = ("tools", "content", "isError", "structuredContent")


class _Accepted(NamedTuple):
    client: Client
    same_in_every_result: bytes
    """The result's other fields, as JSON that the SDK wrote for this client's revision. It starts with a comma."""


_accepted: dict[Hashable, _Accepted] = {}


def form_of(request: Request, message: dict[str, Any]) -> tuple[bytes, ...] | None:
    """The request's form, or None if it needs the SDK every time, as one does that answers a question."""
    method, params = message["method"], message.get("params", {})
    if not isinstance(params, dict) or method not in _PARAMETERS or not params.keys() <= _PARAMETERS[method]:
        return None
    meta = params.get("_meta", {})
    if not isinstance(meta, dict) or not isinstance(params.get("arguments", {}), dict):
        return None
    if type(meta.get("progressToken", "")) not in (str, int):
        return None
    protocol_meta = {key: value for key, value in meta.items() if key.startswith("io.modelcontextprotocol/")}
    headers = [name + b":" + value for name, value in request.scope["headers"] if name in _HEADERS]
    return jsontext.encode([method, params.get("name"), protocol_meta]), *headers


def learn(form: tuple[bytes, ...], visit: Visit, result: dict[str, Any]) -> None:
    """Remember that the SDK accepted this form, and how it wrote the result and each listed tool."""
    for listed, entry in zip(visit.listed, result.get("tools", ()), strict=True):
        if visit.client.revision not in listed.mcp_entries:
            listed.mcp_entries[visit.client.revision] = jsontext.encode(entry)
    is_plain = "tools" in result or (visit.answer and _is_plain(visit.answer))
    if is_plain and sum(map(len, form)) <= MAX_FORM_BYTES:
        if len(_accepted) >= MAX_FORMS:
            _accepted.clear()
        others = jsontext.encode({key: value for key, value in result.items() if key not in _CONTENT})[1:-1]
        _accepted[form] = _Accepted(visit.client, others and b"," + others)


async def answer(form: tuple[bytes, ...], visit: Visit, message: dict[str, Any]) -> Response | None:
    """Answer a request of a known form, or return None to leave it to the SDK.

    The call may have been made by then. In that case its answer is in `visit.answer`, so that it is not made again.
    """
    if (accepted := _accepted.get(form)) is None:
        return None
    visit.client = accepted.client
    fields = _list(visit) if message["method"] == "tools/list" else await _call(visit, message["params"])
    if fields is None:
        return None
    request_id, others = jsontext.encode(message["id"]), accepted.same_in_every_result
    body = b'{"jsonrpc":"2.0","id":%b,"result":{%b%b}}' % (request_id, fields, others)
    return EncodedJson(body)


def _list(visit: Visit) -> bytes | None:
    revision = visit.client.revision
    try:
        return b'"tools":[%b]' % b",".join([each.mcp_entries[revision] for each in tools.listed(visit.caller)])
    except KeyError:  # The SDK has not yet seen one of these versions.
        return None


async def _call(visit: Visit, params: dict[str, Any]) -> bytes | None:
    if "progressToken" in params.get("_meta", ()) and may_speak(visit.caller, params["name"]):
        return None
    try:
        request = call_request(visit, params["name"], params)
    except MCPError:
        return None
    visit.answer = await make_call(visit, request)
    if not _is_plain(visit.answer):
        return None
    return jsontext.encode(tools.result(visit.answer, visit.caller, params["name"], visit.client.revision))[1:-1]


def _is_plain(answer: Answer) -> bool:
    """Whether its result has the same shape in every revision."""
    return answer.status in _ENDED and not answer.files
