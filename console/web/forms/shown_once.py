"""Carries a new key, token or link over a redirect, to the page that shows it once."""

from typing import Any
from urllib.parse import quote, unquote, urlsplit

from django.http import HttpRequest, HttpResponse
from django.shortcuts import resolve_url

from console.web.responses import go_to, render
from skills_app import encryption

_COOKIE = "shown_once"


def redirect_with_secret(request: HttpRequest, secret: Any, to: str, *args: str) -> HttpResponse:
    """Redirect to the page that shows `secret`, a small JSON value. An encrypted cookie takes it to that page only."""
    url = resolve_url(to, *args)
    path = unquote(urlsplit(url).path)
    response = go_to(request, url)
    sealed = encryption.seal({"for": [request.user.pk, path], "secret": secret})
    response.set_cookie(
        _COOKIE, sealed, max_age=60, path=quote(path), secure=request.is_secure(), httponly=True, samesite="Lax"
    )
    return response


def render_with_secret(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Like `render`. The template gets `secret`, which is None except straight after the redirect."""
    secret = _secret(request)
    response = render(request, template, context | {"secret": secret})
    if secret is not None:
        response.delete_cookie(_COOKIE, path=quote(request.path))
    return response


def _secret(request: HttpRequest) -> Any:
    try:
        carried = encryption.unseal(request.COOKIES[_COOKIE])
        # A browser could send any other value that this store has encrypted, so check whom and which page it was for.
        return carried["secret"] if carried["for"] == [request.user.pk, request.path] else None
    except (encryption.WrongKey, KeyError, TypeError, ValueError):
        return None
