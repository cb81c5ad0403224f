"""Every form takes effect once, however often it is sent. A repeat gets the first one's answer.

Django masks the CSRF token afresh for each page that it draws, so the token, the address and the
fields together name one submission. A form that htmx sends stays on its page and may be used again
on purpose, so console.js adds an `X-Submission` header, which changes after each answer.
"""

import base64
import hashlib
import json
import time
from collections.abc import Callable
from typing import Any

from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from console.models import Submission
from console.web import errors
from console.web.middleware import is_api
from skills_app import encryption
from skills_app.core.errors import Conflict
from skills_app.core.text import Text

_PATIENCE_S = 60
_CLAIM = "console.submission"


class AnswerRepeats(MiddlewareMixin):
    """Comes after the checks of CSRF and role, so a repeat has to pass them too."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        # A preview is posted at each keystroke and changes nothing.
        if request.method != "POST" or is_api(view) or "X-Preview" in request.headers:
            return None
        submission, is_first = Submission.objects.get_or_create(fingerprint=_fingerprint(request))
        if is_first:
            request.META[_CLAIM] = submission.pk
            return None
        _wait_for(submission)
        if submission.sealed_answer:
            return _unseal(submission.sealed_answer)
        text = Text("This form was already sent, so it was not sent again. Check whether it took effect.")
        return errors.refused(request, Conflict(text))


class KeepAnswers(MiddlewareMixin):
    """Comes before the middleware that sets cookies, so the answer includes its message and its session."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if fingerprint := request.META.get(_CLAIM):
            answer = _seal(response) if isinstance(response, HttpResponse) and response.status_code < 500 else ""
            Submission.objects.filter(pk=fingerprint).update(finished=True, sealed_answer=answer)
        return response


def _fingerprint(request: HttpRequest) -> str:
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append((name, upload.name, hashlib.sha256(upload.read()).hexdigest()))
            upload.seek(0)
    headers = [request.headers.get(name) for name in ("X-CSRFToken", "X-Submission")]
    fields = sorted(request.POST.lists())
    return encryption.fingerprint(json.dumps([request.user.pk, request.get_full_path(), headers, fields, files]))


def _wait_for(submission: Submission) -> None:
    give_up = time.monotonic() + _PATIENCE_S
    while not submission.finished and time.monotonic() < give_up:
        connection.close()  # Returns it to the pool, which the first request may need.
        time.sleep(0.1)
        submission.refresh_from_db()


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
