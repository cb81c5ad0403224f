"""The ASGI application. Agents' requests go to the runtime's async routes, and all others go to Django."""

import asyncio
import os
from typing import cast

import django
from django.core.handlers.asgi import ASGIHandler
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
django.setup(set_prefix=False)

# These import models, so Django is set up first.
from console.runtime.app import lifespan, runtime, serves  # noqa: E402
from console.runtime.http import refusal_response  # noqa: E402
from console.shared.refusals import too_large  # noqa: E402
from console.shared.taking_turns import TakingTurns  # noqa: E402
from console.web import static_files  # noqa: E402
from skills_app.files.trees import MAX_UPLOAD_BYTES  # noqa: E402

# Django writes a whole body to disk before it checks who sent it, so the size is limited before Django sees it.
_MAX_DJANGO_BYTES = MAX_UPLOAD_BYTES + 1024 * 1024

_django = RequestBodyLimitMiddleware(cast(ASGIApp, ASGIHandler()), _MAX_DJANGO_BYTES)
_django_in_turn = TakingTurns(_django)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await lifespan(scope, receive, send)
    elif serves(scope["path"]):
        await runtime(scope, receive, send)
    elif scope["path"].startswith(static_files.PREFIX):
        await static_files.application(scope, receive, send)
    elif int(Headers(scope=scope).get("content-length", 0)) > _MAX_DJANGO_BYTES:
        await refusal_response(too_large(MAX_UPLOAD_BYTES))(scope, receive, send)
    elif scope["method"] == "GET":
        await _django_in_turn(scope, receive, send)
    else:
        await _django(scope, _hiding_disconnect(receive), send)


def _hiding_disconnect(receive: Receive) -> Receive:
    """Hide a disconnect from Django once the body has arrived. Django would cancel the request halfway through."""
    arrived = False

    async def receive_body() -> Message:
        nonlocal arrived
        if arrived:
            await asyncio.Future()
        message = await receive()
        arrived = not message.get("more_body")
        return message

    return receive_body
