"""What happens after a sign-in at the identity provider, which tells us who someone is and their groups."""

import logging
from datetime import timedelta
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from agents_app.agents.sign_in.selectors import open_to
from console.shared.snapshot import fresh_snapshot
from console.web.display.navigation import landing
from console.web.responses import render
from skills_app.accounts import sign_in
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.accounts.sign_on_groups import apply_groups

logger = logging.getLogger(__name__)

# The provider does not tell us when it removes someone, so people must sign in there again each working day.
SESSION_LIFETIME = timedelta(hours=12)


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        """Take over from allauth, whose sign-up would ask for an email and a name that we do not need.

        A person is recognised only by the provider's id for them (the subject). If we matched by name or email,
        anyone who registered a local admin's name at the provider would get that admin's account.
        """
        user, groups = sociallogin.user, _groups_in(sociallogin.account.extra_data)
        if sociallogin.is_existing:
            sign_in.forget_profile(sociallogin.account)
        else:
            user = sign_in.admit_newcomer(sociallogin.account, user.username, user.email)
        if user.is_active:
            apply_groups(user, groups)
        if not _has_somewhere_to_go(Actor.of(user)):
            raise ImmediateHttpResponse(render(request, "people/no_access.html", {"person": user}, status=403))
        login(request, user, "django.contrib.auth.backends.ModelBackend")
        request.session.set_expiry(timezone.now() + SESSION_LIFETIME)
        raise ImmediateHttpResponse(redirect(landing(user, sociallogin.get_redirect_url(request) or "/")))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> NoReturn:
        raise ImmediateHttpResponse(failed(request, exception or error))


def _groups_in(answers: dict[str, Any]) -> list[str]:
    """Providers put the claim in the user's info or in the ID token, and may leave it out for someone with no group."""
    claims = answers.get("id_token", {}) | answers.get("userinfo", {})
    groups = claims.get(settings.OIDC_GROUPS_CLAIM)
    return [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]


def _has_somewhere_to_go(who: Actor) -> bool:
    return may(who, Verb.READ, Thing.OWN_ACCOUNT) or bool(open_to(who, fresh_snapshot().agents))


def failed(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", cause)
    return render(request, "people/sign_on_failed.html", status=401)
