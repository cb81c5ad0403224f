"""Saves a request some twenty switches between the event loop and its thread."""

from collections.abc import Callable

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.decorators import sync_only_middleware

Handler = Callable[[HttpRequest], HttpResponseBase]


@sync_only_middleware
def stay_in_thread(get_response: Handler) -> Handler:
    """It must be the last middleware. Because it cannot run on the loop, Django runs all before it in the thread too.

    Otherwise each of them would go to the thread and back, once for the request and once for the response.
    """
    return get_response
