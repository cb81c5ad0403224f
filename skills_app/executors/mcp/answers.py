"""Turns an MCP server's refusal, error or question into a failure."""

from collections.abc import Iterable
from typing import Any

from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.jsonrpc import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)
from pydantic import ValidationError

from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.connections.unsealed import UnsealedConnection, is_http_url
from skills_app.core.text import Text, shortened
from skills_app.core.values import jsontext
from skills_app.executors import failures
from skills_app.executors.base import Failure
from skills_app.executors.mcp.transport import HTTP_FAULT

_REFUSALS = (INVALID_PARAMS, METHOD_NOT_FOUND, HEADER_MISMATCH, UNSUPPORTED_PROTOCOL_VERSION)
_OPEN_PAGE = Text("Give the user the URL. Call again once they have finished there.")
_PASS_ON = Text("Ask the user. Call again only if one of the skill's parameters can carry the answer.")


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def failure_of(error: BaseException, connection: UnsealedConnection, http_status: int = 0) -> Failure:
    error = first_of(error)
    match error:
        case Failure():
            return error
        case TimeoutError():
            return failures.unreachable(connection, "the handshake got no answer")
        case ConnectionClosedError():
            return failures.interrupted(connection, error)
        case ValidationError():
            fault = error.errors()[0]
            return failures.unreadable(connection, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
        case SessionNotFoundError():
            message = Text(
                "{connection} keeps losing its session. If it runs as several servers, they must share their sessions.",
                connection=connection.name,
            )
            return failures.downstream(message, failures.TRY_LATER, str(error))
        case MCPError(data=dict(data)) if HTTP_FAULT in data:
            status = data[HTTP_FAULT]
            return (
                failures.bad_status(connection, status) if status else failures.unreachable(connection, error.message)
            )
        case MCPError(data={"elicitations": list(asked)}) if error.code == URL_ELICITATION_REQUIRED:
            return _did_not_run(asked, connection, error.message)
        case MCPError() if error.code in (URL_ELICITATION_REQUIRED, MISSING_REQUIRED_CLIENT_CAPABILITY):
            return _did_not_run([], connection, error.message)
    refused = 400 <= http_status < 500 or (isinstance(error, MCPError) and error.code in _REFUSALS)
    detail = f"{error} (HTTP {http_status})" if http_status >= 300 else str(error)
    return failures.reported(connection, detail, detail, uncertain=not refused)


def refuses_parameters(error: Exception) -> bool:
    return isinstance(error, MCPError) and error.code == INVALID_PARAMS


def input_required(requests: dict[str, Any], connection: UnsealedConnection) -> Failure:
    """The failure for a tool that will not run until its `inputRequests` are answered."""
    sent = [request for request in requests.values() if isinstance(request, dict)]
    asked = [request.get("params") for request in sent if request.get("method") == "elicitation/create"]
    return _did_not_run(asked, connection, ", ".join(str(request.get("method")) for request in sent))


def note_on_unanswered(requests: dict[str, Any]) -> str:
    questions = " ".join(request["params"]["message"] for request in requests.values())
    return f"The tool asked the user a question, and went on without an answer: {shortened(questions, 2000)}"


def _did_not_run(elicitations: Iterable[Any], connection: UnsealedConnection, otherwise: str) -> Failure:
    """The failure for a tool that has not run. It is `needs_input` if there is a question or a page for the user."""
    asked = [each for each in elicitations if isinstance(each, dict)]
    if not asked:
        message = Text(
            "{connection} did not run the tool, which needs more than a call can give: {detail}",
            connection=connection.name,
            detail=otherwise,
        )
        return Failure(CallError("DOWNSTREAM_ERROR", message, failures.TELL_USER), otherwise, fault=False)
    question = " ".join(str(each.get("message") or otherwise) for each in asked)
    url = next((each["url"] for each in asked if is_http_url(str(each.get("url")))), "")
    message = Text(
        "{connection} did not run the tool, and asks: {question}", connection=connection.name, question=question
    )
    error = CallError("ASK_USER", message, _OPEN_PAGE if url else _PASS_ON, url=url)
    return Failure(error, jsontext.dumps(asked), fault=False, status=Status.NEEDS_INPUT)
