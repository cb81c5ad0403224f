"""Turns a downstream's HTTP answer into a result or a failure."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import Struct, structs

from skills_app.core.calls.conditions import is_success
from skills_app.core.cel import EvaluationError
from skills_app.core.connections.bodies import read_body
from skills_app.core.connections.headers import file_name, header_notes, retry_after
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import HttpExecutor
from skills_app.core.text import Text
from skills_app.core.values.jsontext import as_text
from skills_app.core.values.paths import pick
from skills_app.executors import failures
from skills_app.executors.base import Failure, Output


class Response(Struct):
    status: int
    content_type: str
    charset: str
    content: bytes
    headers: Mapping[str, str] = {}


def interpret(response: Response, executor: HttpExecutor, connection: UnsealedConnection, is_action: bool) -> Output:
    name = partial(file_name, response.headers)
    read = read_body(response.content, response.content_type, response.charset, name)
    body, raw, note, problem, file = structs.astuple(read)
    if problem and response.status < 300:
        raise failures.unreadable(connection, problem, raw)
    success = connection.success if executor.success is None else executor.success
    if not _succeeded(success, response.status, body, raw, connection, bool(file)):
        error_path = connection.error_path if executor.error_path is None else executor.error_path
        raise _refusal(response, _detail(body, error_path), raw, connection)
    notes = header_notes(response.headers, connection.query) + ([note] if note else [])
    if not response.content:
        return Output({"status": response.status}, raw, notes)
    if file:
        return Output(body, raw, notes, [file])
    result_path = connection.result_path if executor.result_path is None else executor.result_path
    try:
        return Output(pick(body, result_path) if result_path else body, raw, notes, size=len(raw))
    except LookupError:
        if is_action:
            # It succeeded and has nothing to return. Calling that a failure would invite a repeat.
            return Output({"status": response.status}, raw, notes)
        message = Text("The answer of {connection} has no {path}.", connection=connection.name, path=result_path)
        raise failures.downstream(message, raw=raw) from None


def _succeeded(success: str, status: int, body: Any, raw: str, connection: UnsealedConnection, is_file: bool) -> bool:
    if not success:
        return 200 <= status < 300
    try:
        return is_success(success, status, body)
    except EvaluationError as error:
        if status >= 300:
            return False
        if is_file:  # The rule is about the fields of a JSON answer, which a download does not have.
            return True
        message = Text(
            "The answer of {connection} does not fit its success rule: {cause}",
            connection=connection.name,
            cause=failures.quoted(str(error), connection),
        )
        raise failures.downstream(message, raw=raw, uncertain=True) from None


def _detail(body: Any, error_path: str) -> str:
    try:
        detail = pick(body, error_path) if error_path else body
    except LookupError:
        detail = body
    return "" if detail is None else as_text(detail)


def _refusal(response: Response, detail: str, raw: str, connection: UnsealedConnection) -> Failure:
    if response.status >= 300:
        # An error page's markup tells a model nothing. The log keeps it.
        markup = detail.lstrip().startswith("<") and response.content_type == "text/html"
        return failures.bad_status(
            connection, response.status, "" if markup else detail, raw, retry_after(response.headers)
        )
    return failures.reported(connection, detail, raw)
