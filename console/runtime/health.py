"""Health checks, for load balancers and process managers."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents_app import database, pipeline
from console.runtime.http import json_response


async def alive(request: Request) -> Response:
    return json_response({"status": "alive"})


async def ready(request: Request) -> Response:
    if not await pipeline.ready():
        raise database.away()
    return json_response({"status": "ready"})


routes = [Route("/healthz", alive), Route("/readyz", ready)]
