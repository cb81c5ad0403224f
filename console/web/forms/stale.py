"""Keeps a form on an old page from undoing what other people have saved since the page was drawn."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import SafeString

from console.web.forms.merging import FIELD, drawn_from_input
from skills_app import encryption
from skills_app.changes.write_lock import writers_turn
from skills_app.core.errors import Conflict
from skills_app.core.text import Text


def in_turn(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Run a POST while holding the store's write lock, so that what the view reads cannot change before it saves.

    Every other writer waits meanwhile, so the view must not call the pipeline or the network.
    """

    @wraps(view)
    def queued(request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        if request.method != "POST":
            return view(request, *args, **options)
        with writers_turn():
            return view(request, *args, **options)

    return queued


def state_input(*state: Any) -> SafeString:
    """The hidden input of a form that is only a button. `state` is what the operator sees when deciding to press it."""
    return drawn_from_input(encryption.fingerprint_json(state))


def require_unchanged(request: HttpRequest, *state: Any) -> None:
    """Refuse the form if `state` differs from what its page passed to `{% drawn_from %}`."""
    if request.POST.get(FIELD) != encryption.fingerprint_json(state):
        raise Conflict(Text("Someone changed this after you opened the page, so nothing was done. Look again."))
