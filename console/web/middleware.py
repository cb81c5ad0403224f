"""What every page gets: the role check, refusals shown as pages, writes sent for review, and security headers."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext
from rest_framework.views import APIView

from agents_app.review.requests import submit
from console.shared import access
from console.web import errors
from console.web.responses import go_to
from skills_app.changes.review import NeedsReview
from skills_app.core.errors import Refusal, Unauthorized

_POLICY_WITHOUT_FORMS = "default-src 'self'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
POLICY = f"{_POLICY_WITHOUT_FORMS}; form-action 'self'"


def allow_redirect_elsewhere(page: HttpResponse) -> HttpResponse:
    """For a page whose form redirects to another site. Browsers apply `form-action` to that redirect too."""
    page["Content-Security-Policy"] = _POLICY_WITHOUT_FORMS
    return page


class SecurityHeaders(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        response.headers.setdefault("Content-Security-Policy", POLICY)
        # Nothing is cached: pages show keys and end users' data, and one address may give a page or only part of it.
        response.headers.setdefault("Cache-Control", "no-store")
        return response


class Access(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        if is_api(view):
            return None  # The API makes this check in access.RolePermission, once it has read the token.
        try:
            access.enforce(request, view)
        except Unauthorized:
            return errors.to_sign_in(request)
        except Refusal as refusal:
            return errors.refused(request, refusal)
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, NeedsReview):
            asked = submit(access.actor(request), exception)
            messages.info(request, gettext("Sent for review. Nothing has changed yet."))
            return go_to(request, "change-request", str(asked.id))
        return errors.refused(request, exception) if isinstance(exception, Refusal) else None


def is_api(view: Callable[..., Any]) -> bool:
    return issubclass(getattr(view, "cls", object), APIView)
