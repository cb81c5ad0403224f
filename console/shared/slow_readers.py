"""Django keeps a request's database connection until its answer has been read. A few slow readers could hold all."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from agents_app import database

# A smaller answer is handed to the socket without waiting for its reader.
_SMALL_BYTES = 64 * 1024

Respond = Callable[[HttpRequest], HttpResponseBase]


def release_before_sending(respond: Respond) -> Respond:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = respond(request)
        if not isinstance(response, HttpResponse) or len(response.content) > _SMALL_BYTES:
            database.release()
        return response

    return middleware
