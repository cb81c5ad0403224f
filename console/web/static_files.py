"""Serves styles, scripts and fonts from where they are installed, so there is no collectstatic step.

Every address contains a digest of all the files. A browser can therefore cache them for good, and still gets the new
ones after an upgrade.
"""

import mimetypes

from django.conf import settings
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

PREFIX = "/static/"

mimetypes.add_type("font/woff2", ".woff2")


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # During an upgrade, a page from a newer node may ask this older node for a file. The browser must not cache the
        # old file under the new address.
        is_ours = scope["path"].startswith(settings.STATIC_URL)
        response.headers["Cache-Control"] = "max-age=31536000, immutable" if is_ours else "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response


application = Starlette(routes=[Mount(PREFIX + "{digest}", _Files(directory=settings.STATIC_FOLDER))])
