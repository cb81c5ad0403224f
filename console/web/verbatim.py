"""Pages that show what a model or a downstream wrote."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from skills_app.core.jsontext import storable


def render_verbatim(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Like `render`, for text that may hold a lone surrogate, which UTF-8 cannot. It is shown as its escape."""
    return HttpResponse(storable(render_to_string(template, context, request)))
