"""What follows a sign-in at the identity provider. It proves who someone is; only an admin gives a role."""

import logging
from datetime import timedelta
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from console.web.responses import render
from skills_app.accounts import sign_in
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may

logger = logging.getLogger(__name__)

# The provider does not tell us when it removes someone, so people must sign in there again each working day.
SESSION_LIFETIME = timedelta(hours=12)


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        """Take over from allauth, whose sign-up would ask for an email and a name that we do not need.

        A person is recognised only by the provider's id for them (the subject). If we matched by name or email,
        anyone who registered a local admin's name at the provider would get that admin's account.
        """
        user = sociallogin.user
        if not sociallogin.is_existing:
            user = sign_in.admit_newcomer(sociallogin.account, user.username, user.email)
        if not may(Actor.of(user), Verb.READ, Thing.OWN_ACCOUNT):
            raise ImmediateHttpResponse(render(request, "people/no_access.html", {"person": user}, status=403))
        login(request, user, "django.contrib.auth.backends.ModelBackend")
        request.session.set_expiry(timezone.now() + SESSION_LIFETIME)
        raise ImmediateHttpResponse(redirect(sociallogin.get_redirect_url(request) or "/"))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> NoReturn:
        raise ImmediateHttpResponse(failed(request, exception or error))


def failed(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", cause)
    return render(request, "people/sign_on_failed.html", status=401)
