"""`/mcp`: an agent's skills as MCP tools. Nothing is kept between requests, so any worker can serve any."""

import sys
from urllib.parse import urlsplit

from django.conf import settings
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from console.runtime.bodies import read_json
from console.runtime.callers import Who, authenticate, identify
from console.runtime.http import json_response
from console.runtime.mcp import people
from skills_app.connections.client import load
from skills_app.core.errors import Forbidden, Refusal
from skills_app.core.text import Text

_TRANSPORT = "console.runtime.mcp.transport"
_PARSE_ERROR, _SERVER_ERROR = -32700, -32000


async def mcp(request: Request) -> ASGIApp:
    for_people = "agent" in request.path_params
    try:
        if b"origin" in request.scope["first_headers"]:
            for origin in request.headers.getlist("origin"):
                _check_origin(origin)
        if for_people:
            caller = await people.signed_in_caller(request)
        else:
            caller = identify(await authenticate(request), request, Who())
        if request.method != "POST":
            # Without sessions there is no stream to open, and nothing to delete.
            return Response(status_code=405, headers={"Allow": "POST"})
        message = await read_json(request, caller.agent)
        # The SDK takes half a second and 40 MB to load, so it is imported only when a client comes.
        await load(_TRANSPORT)
        return await sys.modules[_TRANSPORT].respond(request, caller, message)
    except Refusal as refusal:
        response = _refused(refusal)
        if for_people and refusal.status == 401:
            response.headers["WWW-Authenticate"] = people.challenge(request)
        return response


def _check_origin(origin: str) -> None:
    try:
        given, own = urlsplit(origin.lower()), urlsplit(settings.PUBLIC_URL.lower())
        allowed = given[:2] == own[:2] or given.hostname in ("localhost", "127.0.0.1", "::1")
    except ValueError:
        allowed = False
    if not allowed:
        raise Forbidden(Text("Pages of this origin may not use the MCP server."), Text("Call it from a server."))


def _refused(refusal: Refusal) -> Response:
    """A refusal with its usual HTTP status, and a JSON-RPC error as its body so that MCP clients can show the cause."""
    code = _PARSE_ERROR if refusal.status == 400 else _SERVER_ERROR
    error = {"code": code, "message": refusal.message, "data": refusal.body()["error"]}
    return json_response({"jsonrpc": "2.0", "id": None, "error": error}, refusal.status, refusal.headers())


_PATHS = ("/mcp", "/mcp/", "/mcp/agents/{agent}", "/mcp/agents/{agent}/")
routes = [Route(path, mcp, methods=["GET", "POST", "DELETE"]) for path in _PATHS]
