"""One server, two paths: the runtime's async routes, and Django for everything else."""

import os

from django.core.asgi import get_asgi_application
from starlette.types import Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
_django = get_asgi_application()

from console.runtime.app import build  # noqa: E402 (it imports models, so Django is set up first)

_runtime = build()
_RUNTIME_PATHS = frozenset(getattr(route, "path", "") for route in _runtime.routes)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan" or scope["path"] in _RUNTIME_PATHS or scope["path"].startswith("/runtime/"):
        await _runtime(scope, receive, send)
    else:
        await _django(scope, receive, send)
