"""Every failure of the management API, in the one error shape. A write that needs review is answered here too."""

import logging
from typing import Any

from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation
from django.db import DataError, InterfaceError, OperationalError
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.response import Response

from agents_app import database
from agents_app.review.requests import submit
from console.shared.access import actor, public
from console.shared.refusals import Crash, WrongMethod
from console.shared.review import waiting_answer
from skills_app.changes.review import NeedsReview
from skills_app.core.errors import Invalid, NotFound, Refusal, Unavailable
from skills_app.core.text import Text

logger = logging.getLogger(__name__)


def handle(error: Exception, context: dict[str, Any]) -> Response:
    if isinstance(error, NeedsReview):
        try:
            return Response(waiting_answer(submit(actor(context["request"]), error).id), status=202)
        except Exception as failure:
            error = failure
    refusal = _as_refusal(error)
    return Response(refusal.body(), status=refusal.status, headers=refusal.headers())


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case Http404() | ObjectDoesNotExist() | exceptions.NotFound():
            return NotFound(Text("There is nothing with this name or id."))
        case exceptions.MethodNotAllowed():
            return WrongMethod(str(error))
        case exceptions.APIException() | SuspiciousOperation():
            return Invalid(str(error), code="MALFORMED")
        case DataError() | UnicodeEncodeError():
            return Invalid("A value cannot be stored: it holds NUL or half a Unicode character, or is out of range.")
        case OperationalError() | InterfaceError():
            logger.warning("The database failed a request: %s", error)
            full = database.disk_is_full(error)
            return Unavailable("The database's disk is full." if full else "The database is not available.")
    logger.error("A management request failed", exc_info=error)
    return Crash()


@public
@csrf_exempt
def no_such_address(request: HttpRequest, **_path: str) -> JsonResponse:
    advice = "Leave out the trailing slash." if request.path.endswith("/") else "/api-docs lists every address."
    return JsonResponse(NotFound("The API has no such address.", advice).body(), status=404)
