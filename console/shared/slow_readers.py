"""Gives a request's database connection back before a large answer is sent.

Django would keep it until the client has read the whole answer, so a few slow clients could use up the pool.
"""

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
