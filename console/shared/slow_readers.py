"""Django keeps a request's database connection until its answer has been read. A few slow readers could hold all."""

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from agents_app import database

# A smaller answer is handed to the socket without waiting for its reader.
_SMALL_BYTES = 64 * 1024


class ReleaseBeforeSending(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if not isinstance(response, HttpResponse) or len(response.content) > _SMALL_BYTES:
            database.release()
        return response
