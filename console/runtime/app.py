"""The async half of the server. It serves the `routes` of every module in this package.

It does its own routing, because Starlette's application would add five layers of middleware to each request.
"""

from starlette.routing import Match, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from agents_app import pipeline
from console.runtime import bodies
from console.runtime.http import new_request, refusal_response
from console.shared.discovery import declared_in
from console.shared.refusals import Crash, WrongMethod
from skills_app.core.errors import NotFound, Refusal

_ROUTES: list[Route] = [route for routes in declared_in("console.runtime", "routes") for route in routes]
_FIXED = {(method, each.path): each for each in _ROUTES if not each.param_convertors for method in each.methods or ()}
_PATHS = frozenset(path for _, path in _FIXED)

lifespan = Router(lifespan=lambda _: pipeline.running()).lifespan


def serves(path: str) -> bool:
    return path.startswith(("/runtime/", "/mcp/agents/")) or path in _PATHS


async def runtime(scope: Scope, receive: Receive, send: Send) -> None:
    request = new_request(scope, receive)
    route = _FIXED.get((scope["method"], scope["path"])) or _matching(scope)
    try:
        response = await route.endpoint(request) if route else _not_found_or_wrong_method(scope)
    except Refusal as refusal:
        await refusal_response(refusal)(scope, receive, send)
    except Exception:
        await refusal_response(Crash())(scope, receive, send)
        raise
    else:
        await response(scope, receive, send)
    finally:
        bodies.release(scope)


def _matching(scope: Scope) -> Route | None:
    for route in _ROUTES:
        match, found = route.matches(scope)
        if match is Match.FULL:
            scope.update(found)
            return route
    return None


def _not_found_or_wrong_method(scope: Scope) -> ASGIApp:
    known = next((route for route in _ROUTES if route.matches(scope)[0] is Match.PARTIAL), None)
    message = f"There is no {scope['method']} at this address."
    if known is None:
        return refusal_response(NotFound(message, "See /api-docs for the routes."))
    response = refusal_response(WrongMethod(message))
    response.headers["Allow"] = ", ".join(sorted(known.methods or ()))
    return response
