"""Error pages."""

import sys

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from agents_app import database
from console.shared.access import actor, public, rule_of
from console.shared.snapshot import fresh_snapshot
from console.web.forms.fields import explain
from console.web.responses import back, go_to, is_htmx, previous_page, render, with_toast
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.core.errors import Forbidden, NotFound, Refusal


def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    """Show a refusal that no form caught."""
    text = explain(refusal)
    if isinstance(refusal, Forbidden) and request.path == "/" and fresh_snapshot().has_agent_for_people:
        return go_to(request, "own-clients")  # This is the only page that someone without a role can open.
    if isinstance(refusal, Forbidden):
        return _page(request, 403, _("You do not have access to this"), text)
    if isinstance(refusal, NotFound):
        return _page(request, 404, _("Not found"), text)
    if request.method == "POST" and not is_htmx(request):
        messages.error(request, text)
        return back(request)
    return _page(request, refusal.status, _("That did not work"), text)


def bad_request(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    text = _(
        "The request was too large or malformed, or used a host name that this server does not know. "
        "Behind a proxy, set AGENT_SKILLS_PUBLIC_URL."
    )
    return _bare_page(400, _("That did not work"), text)


def forbidden(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return _page(request, 403, _("You do not have access to this"), _("Ask an admin to change your role."))


@public
def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return _page(request, 404, _("Not found"), _("There is nothing at this address."))


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the exception, which may also have come from a middleware."""
    error = sys.exc_info()[1]
    if not isinstance(error, database.OUTAGES):
        status, text = 500, _("The cause is in the server's log. Try again in a moment.")
    elif database.disk_is_full(error):
        status, text = 503, _("The database's disk is full. Free some space, then try again.")
    else:
        status, text = 503, _("The database is not available. Try again in a moment.")
    if is_htmx(request):
        return with_toast(HttpResponse(status=status), text, "error")
    return _bare_page(status, _("Something went wrong"), text)


def to_sign_in(request: HttpRequest) -> HttpResponse:
    """Send the browser to sign in, and then back to the page. There, unsent.js restores what was typed."""
    if "X-Preview" in request.headers:
        text = _("You have been signed out. Saving will ask you to sign in, and what you typed is kept.")
        return with_toast(HttpResponse(status=204), text, "warning")
    is_page = request.method == "GET" and not is_htmx(request)
    return go_to(request, redirect_to_login(request.get_full_path() if is_page else previous_page(request)).url)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    rule = rule_of(request.resolver_match.func) if request.resolver_match else None
    if rule and rule.thing and not request.user.is_authenticated:
        return to_sign_in(request)
    text = _("Go back, reload the page and send it again. Behind a proxy, set AGENT_SKILLS_PUBLIC_URL.")
    return _page(request, 403, _("This form has expired"), text, form_url=previous_page(request))


def _page(request: HttpRequest, status: int, title: str, text: str, form_url: str = "") -> HttpResponse:
    if is_htmx(request):
        return with_toast(HttpResponse(status=status), text, "error")
    frame = "base.html" if may(actor(request), Verb.READ, Thing.OWN_ACCOUNT) else "doorway.html"
    context = {"frame": frame, "title": title, "text": text, "form_url": form_url}
    return render(request, "error.html", context, status=status)


def _bare_page(status: int, title: str, text: str) -> HttpResponse:
    """A page that needs neither the request nor the database, since either may be what is broken."""
    context = {"frame": "doorway.html", "title": title, "text": text}
    return HttpResponse(render_to_string("error.html", context), status=status)
