"""The async half of the server: every module here that exports `routes`, and their lifespans."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from agents_app import pipeline
from console.discovery import declared_in
from console.runtime.http import json_response, refusal_response
from skills_app.core.errors import Refusal

# Routes are tried in order.
_BUSIEST = ("/runtime/v1/tools", "/runtime/v1/calls", "/mcp")


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    async with pipeline.running(), AsyncExitStack() as stack:
        for lifespan in declared_in("console.runtime", "lifespan"):
            await stack.enter_async_context(lifespan())
        yield


async def _refused(request: Request, refusal: Any) -> Response:
    return refusal_response(refusal)


async def _misaddressed(request: Request, error: Any) -> Response:
    code = "NOT_FOUND" if error.status_code == 404 else "METHOD_NOT_ALLOWED"
    refusal = Refusal(f"There is no {request.method} at this address.", "See /api-docs for the routes.", code=code)
    return json_response(refusal.body(), error.status_code, error.headers)


async def _crashed(request: Request, error: Exception) -> Response:
    refusal = Refusal("The server met a fault.", "Look in the server's log.", code="SERVER_ERROR")
    return json_response(refusal.body(), 500)


def build() -> Starlette:
    routes = [route for routes in declared_in("console.runtime", "routes") for route in routes]
    app = Starlette(
        routes=sorted(routes, key=lambda route: route.path not in _BUSIEST),
        exception_handlers={Refusal: _refused, HTTPException: _misaddressed, Exception: _crashed},
        lifespan=_lifespan,
    )
    app.router.redirect_slashes = False
    return app
