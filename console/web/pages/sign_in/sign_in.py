"""Signing in and out, passwords, and the choice of language."""

from typing import Any

from axes.utils import reset as lift_lockout
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, logout, update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlsafe_base64_decode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django.views.i18n import set_language

from console.shared.access import about, public
from console.shared.password_links import link_tokens
from console.web.display.navigation import landing
from console.web.middleware import allow_redirect_elsewhere
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.sign_in import active_user, canonical_name


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """Failed attempts are counted by name, so `Ann` and `ann` must count as the same name."""
        return canonical_name(self.cleaned_data["username"])


@public
def sign_in(request: HttpRequest) -> HttpResponse:
    form = SignInForm(request, request.POST or None)
    if form.is_valid():
        login(request, form.get_user())
        return redirect(landing(request.user, _destination(request)))
    return _sign_in_page(request, form)


def locked_out(request: HttpRequest, *_details: Any) -> HttpResponse:
    form = SignInForm(request, initial={"username": request.POST.get("username", "")})
    return _sign_in_page(request, form, locked=True)


def _sign_in_page(request: HttpRequest, form: SignInForm, locked: bool = False) -> HttpResponse:
    provider_url = reverse("oidc-sign-in") if settings.OIDC_ISSUER else None
    context = {"form": form, "locked": locked, "provider_url": provider_url, "next": _destination(request)}
    response = render(request, "sign_in/sign_in.html", context, status=429 if locked else 200)
    return allow_redirect_elsewhere(response) if provider_url else response


def _destination(request: HttpRequest) -> str:
    url = request.GET.get("next", "")
    allowed = url.startswith(("/", "http://", "https://"))
    return url if allowed and url_has_allowed_host_and_scheme(url, {request.get_host()}) else "/"


@public
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")


@public
def set_password(request: HttpRequest, uidb64: str, token: str) -> HttpResponse:
    """The token is made from the password's hash, so the link stops working once it has been used."""
    try:
        user = active_user(int(urlsafe_base64_decode(uidb64)))
    except ValueError:
        user = None
    if user is None or not link_tokens.check_token(user, token):
        return render(request, "sign_in/link_used.html", status=410)
    form = SetPasswordForm(user, request.POST or None)
    if form.is_valid():
        form.save()
        lift_lockout(username=user.get_username())
        login(request, user, "django.contrib.auth.backends.ModelBackend")
        return redirect(landing(user))
    return render(request, "sign_in/set_password.html", {"form": form, "username": user.get_username()})


@about(Thing.OWN_ACCOUNT, write=Verb.CHANGE)
def change_password(request: HttpRequest) -> HttpResponse:
    assert request.user.is_authenticated
    form = PasswordChangeForm(request.user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, _("Your password is changed."))
        return redirect("/")
    return render(request, "sign_in/change_password.html", {"form": form})


urlpatterns = [
    path("sign-in", sign_in, name="sign-in"),
    path("sign-out", sign_out, name="sign-out"),
    path("set-password/<uidb64>/<token>", set_password, name="set-password"),
    path("change-password", change_password, name="change-password"),
    path("language", public(set_language), name="set-language"),
]
