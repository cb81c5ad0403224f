"""Every form takes effect once, however often it is sent. A repeat gets the first one's answer.

Django puts a different CSRF token in each page that it draws, so the token, the address and the
fields together identify one submission. A form that htmx sends stays on its page and may be used again
on purpose, so console.js adds an `X-Submission` header, which changes after each answer.
"""

import base64
import hashlib
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from console import submissions
from console.web import errors
from skills_app import encryption
from skills_app.core.errors import Conflict
from skills_app.core.text import Text

_FINGERPRINT = "console.submission"
_NOT_KEPT = "console.submission.not_kept"


class AnswerRepeats(MiddlewareMixin):
    """Answers a repeat. It runs after the checks of CSRF and role, so a repeat has to pass them too."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        # A preview is posted at each keystroke and changes nothing.
        if request.method != "POST" or "X-Preview" in request.headers:
            return None
        # The API and the OAuth endpoints receive none of our forms. An OAuth code that is sent twice must be refused,
        # and not be given its first answer again.
        if getattr(view, "csrf_exempt", False):
            return None
        fingerprint = _fingerprint(request)
        if submissions.is_first(fingerprint):
            request.META[_FINGERPRINT] = fingerprint
            return None
        if answer := submissions.first_answer(fingerprint):
            return _unseal(answer)
        text = Text("This form was already sent, so it was not sent again. Check whether it took effect.")
        return errors.refused(request, Conflict(text))


class KeepAnswers(MiddlewareMixin):
    """Stores a form's first answer. It wraps the middleware that sets cookies, so it stores the cookies too."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if fingerprint := request.META.get(_FINGERPRINT):
            is_kept = response.status_code < 500 and _NOT_KEPT not in request.META
            answer = _seal(response) if is_kept and isinstance(response, HttpResponse) else ""
            submissions.keep_answer(fingerprint, answer)
        return response


def not_kept(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Mark an answer that must not be stored. A repeat is told that the form was already sent."""
    request.META[_NOT_KEPT] = True
    return response


def _fingerprint(request: HttpRequest) -> str:
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append((name, upload.name, hashlib.sha256(upload.read()).hexdigest()))
            upload.seek(0)
    headers = [request.headers.get(name) for name in ("X-CSRFToken", "X-Submission")]
    fields = sorted(request.POST.lists())
    fingerprint = encryption.fingerprint_json([request.user.pk, request.get_full_path(), headers, fields, files])
    return fingerprint if request.user.is_authenticated else submissions.ANONYMOUS + fingerprint


def _seal(response: HttpResponse) -> str:
    return encryption.seal(
        {
            "status": response.status_code,
            "headers": dict(response.headers),
            "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
            "body": base64.b64encode(response.content).decode(),
        }
    )


def _unseal(sealed: str) -> HttpResponse:
    answer = encryption.unseal(sealed)
    response = HttpResponse(base64.b64decode(answer["body"]), status=answer["status"], headers=answer["headers"])
    for cookie in answer["cookies"]:
        response.cookies.load(cookie)
    return response
