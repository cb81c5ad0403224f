"""An MCP server's questions to the user: passing them to whoever can answer, or failing the call with them.

A server of the current revision answers `input_required`, and is called again with the user's replies. An older one
sends a request of its own while the tool runs, and waits.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mcp import Client, ClientSession
from mcp_types import INVALID_REQUEST, ElicitResult, ErrorData

from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors.base import Listener
from skills_app.executors.mcp.answers import input_required
from skills_app.executors.mcp.transport import ToolCall, current_call

MAX_ROUNDS = 10
_NOBODY = ErrorData(code=INVALID_REQUEST, message="No user can be asked during this call.")


class InputRequired(Exception):
    """Carries the server's questions past the SDK, which would ask them one by one."""

    def __init__(self, requests: dict[str, Any], state: str | None) -> None:
        self.requests, self.state = requests, state

    async def replies(self, listener: Listener | None, connection: UnsealedConnection) -> dict[str, Any]:
        """Raises `Failure` unless the user answers them all."""
        forms = {key: _form_in(request) for key, request in self.requests.items()}
        if listener and all(forms.values()) and (replies := await listener.ask(forms)):
            return replies
        raise input_required(self.requests, connection)


class OlderQuestions:
    """Finds the call that an older server's question is about. Nothing in the question itself says so."""

    def __init__(self, connection: UnsealedConnection) -> None:
        self._is_shared = connection.shared_session
        self._running: defaultdict[ClientSession, list[ToolCall]] = defaultdict(list)

    @contextlib.contextmanager
    def during(self, call: ToolCall, client: Client | ClientSession) -> Iterator[None]:
        session = client.session if isinstance(client, Client) else client
        self._running[session].append(call)
        try:
            yield
        finally:
            self._running[session] = [other for other in self._running[session] if other is not call]
            if not self._running[session]:
                del self._running[session]

    async def answer(self, context: Any, params: Any) -> ElicitResult | ErrorData:
        if (call := self._call_in(context.session)) is None:
            return _NOBODY
        asked = params.model_dump(mode="json", by_alias=True, exclude_none=True)
        request = {"method": "elicitation/create", "params": asked}
        if call.listener and (form := _form_in(request)) and (replies := await call.listener.ask({"reply": form})):
            return ElicitResult.model_validate(replies["reply"])
        call.unanswered[str(len(call.unanswered))] = request
        return _NOBODY

    def _call_in(self, session: ClientSession) -> ToolCall | None:
        """The call on whose HTTP response the question came, or else the only call of the user's own session."""
        running = self._running.get(session, [])
        if own := [call for call in running if call is current_call.get()]:
            return own[0]
        return running[0] if len(running) == 1 and not self._is_shared else None


def _form_in(request: Any) -> dict[str, Any] | None:
    """The form to show the user. None if the request is for anything else, such as a page to open or a completion."""
    match request:
        case {"method": "elicitation/create", "params": {"message": str(message), "requestedSchema": dict(schema)}}:
            return {"message": message, "requestedSchema": schema}
    return None
