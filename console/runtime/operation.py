"""Declares an operation of the runtime API once, for routing, parsing and the OpenAPI document alike.

    @operation("POST", "/runtime/v1/calls/{call_id}/confirm", "Calling")
    async def confirm(request: Request, caller: Caller, body: Decision) -> RuntimeCall:
        '''The summary. Any further paragraphs are the description.'''

The last parameter's type is a msgspec Struct. It defines the JSON body, or the query of a GET. The return type is a
TypedDict, which is sent as JSON. List the result in the module's `routes`.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from console.runtime.bodies import read_json
from console.runtime.callers import Who, authenticate, identify
from console.runtime.http import json_response
from console.runtime.parsing import Parser
from console.shared.openapi.runtime import DescribedRoute, Description
from skills_app.core.calls.vocabulary import Caller

Handler = Callable[[Request, Caller, Any], Awaitable[Any]]


class NoFields(Struct):
    """For an operation that reads no field itself."""


def operation(
    method: str, path: str, tag: str, *, also_in_query: tuple[str, ...] = (), **details: Any
) -> Callable[[Handler], Route]:
    """`also_in_query` names the fields of a body that may come in the query instead.

    `details` are further fields of `Description`. A handler that builds its own `Response` gives its `answer` there.
    """

    def declare(handler: Handler) -> Route:
        *_, fields, answer = get_type_hints(handler).values()
        described = Description(method, tag, inspect.getdoc(handler) or "", fields, **{"answer": answer} | details)
        parser = Parser(fields)

        async def endpoint(request: Request) -> Response:
            agent = await authenticate(request)
            sent = request.query_params if method == "GET" else await read_json(request, agent.agent)
            if also_in_query:
                sent = {name: request.query_params.get(name) for name in also_in_query} | dict(sent)
            request.scope["sent"] = sent
            asked = parser.parse_query(sent) if method == "GET" else parser.parse(sent)
            result = await handler(request, identify(agent, request, asked) if isinstance(asked, Who) else agent, asked)
            return result if isinstance(result, Response) else json_response(result, described.status)

        return DescribedRoute(path, endpoint, described)

    return declare


def all_fields(request: Request) -> dict[str, Any]:
    """The body as it was sent, for a handler that passes on fields which its own definition does not list."""
    sent: dict[str, Any] = request.scope["sent"]
    return sent
