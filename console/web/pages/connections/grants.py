"""The pages on which an end user connects their own account, and the buttons that disconnect one."""

import secrets
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from agents_app.agents.grants import links, removal
from console.shared.access import about, actor, public
from console.shared.wording import translate
from console.web import errors
from console.web.middleware import allow_redirect_elsewhere
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Refusal, Unauthorized

_COOKIE = "connecting"


@public
def connect(request: HttpRequest) -> HttpResponse:
    """The page that a sign-in link opens. Its button leads to the provider.

    The link's secret is in the query and not in the path, because the server logs the path of a request that fails.
    """
    secret = request.GET.get("link", "")
    try:
        if request.method == "POST":
            return _to_provider(request, secret)
        link = links.unused(actor(request), secret)
    except Refusal as refusal:
        return _refused(request, refusal)
    return allow_redirect_elsewhere(
        render(request, "grants/connect.html", {"link": link, "host": urlsplit(link.connection.url).netloc})
    )


def _to_provider(request: HttpRequest, secret: str) -> HttpResponse:
    browser = request.COOKIES.get(_COOKIE) or secrets.token_urlsafe(32)
    response = redirect(links.use(actor(request), secret, browser))
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(_COOKIE, browser, links.LIFETIME, path="/connect", secure=secure, httponly=True, samesite="Lax")
    return response


@public
@require_GET
def come_back(request: HttpRequest, provider: str) -> HttpResponse:
    """The provider sends the browser here once the user has signed in."""
    state, browser = request.GET.get("state", ""), request.COOKIES.get(_COOKIE, "")
    try:
        grant = links.finish(actor(request), state, browser, request.build_absolute_uri())
    except Refusal as refusal:
        return _refused(request, refusal)
    if grant.agent is None:
        messages.success(request, _("You are signed in, and the server's tools can be imported."))
        return redirect("connection", grant.connection.name)
    return render(request, "grants/connected.html", {"grant": grant})


def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if isinstance(refusal, Unauthorized):
        return errors.to_sign_in(request)
    context = {"problem": translate(refusal.message), "advice": translate(refusal.action)}
    return render(request, "grants/refused.html", context, status=refusal.status)


@about(Thing.OWN_SIGN_IN, write=Verb.CHANGE)
@require_POST
def disconnect_own(request: HttpRequest, grant_id: int) -> HttpResponse:
    removal.disconnect_own(actor(request), grant_id)
    messages.success(request, _("The account is disconnected."))
    return redirect("own-clients")


@about(Thing.CONNECTION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def disconnect_user(request: HttpRequest, name: str) -> HttpResponse:
    try:
        removal.disconnect_as_owner(actor(request), name, request.POST.get("user", ""))
    except removal.NotConnected as refusal:
        messages.error(request, translate(refusal.message))
    else:
        messages.success(request, _("The account is disconnected."))
    return redirect("connection", name)


@about(Thing.CONNECTION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def sign_in_to_list(request: HttpRequest, name: str) -> HttpResponse:
    """Let an operator connect their own account, with which the server then lists an MCP server's tools."""
    link = urlsplit(links.issue_for_listing(actor(request), name))
    return redirect(f"{link.path}?{link.query}")


urlpatterns = [
    path("connect", connect, name="connect"),
    path("connect/return/<path:provider>", come_back, name="connect-return"),
    path("my-clients/accounts/<int:grant_id>/disconnect", disconnect_own, name="own-grant-disconnect"),
    path("connections/<name>/disconnect", disconnect_user, name="connection-disconnect"),
    path("connections/<name>/sign-in", sign_in_to_list, name="connection-sign-in"),
]
