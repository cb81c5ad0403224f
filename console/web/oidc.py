"""What follows a sign-in at the identity provider. It proves who someone is; only an admin gives a role."""

import logging
from datetime import timedelta
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib.auth import login
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from console.web.responses import render
from skills_app.accounts import people
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may

logger = logging.getLogger(__name__)

# The provider does not tell us when it removes someone, so it is asked again each working day.
SESSION_LIFETIME = timedelta(hours=12)


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        """Take over from allauth, whose sign-up would ask for an email and a name that we do not need.

        A person is known by the provider's subject alone. Matching names or addresses would hand a local
        admin's account to whoever can register the same one at the provider.
        """
        user = sociallogin.user
        if not sociallogin.is_existing:
            with transaction.atomic():
                user = sociallogin.account.user = people.admit_newcomer(user.username, user.email)
                sociallogin.account.extra_data = {}
                sociallogin.account.save()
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
