"""Finding out who a visitor is. There is no actor yet, so nothing here takes one."""

import re
from datetime import timedelta
from itertools import chain, count

from allauth.socialaccount.models import SocialAccount
from django.utils import timezone

from skills_app import encryption
from skills_app.accounts.actor import SINGLE_SIGN_ON
from skills_app.accounts.lookup import find_user, fold, has_logged_calls, taken_names
from skills_app.accounts.people import settings_of
from skills_app.changes.transaction import change
from skills_app.core.errors import Unauthorized
from skills_app.core.text import Text
from skills_app.models import Token, User

# A token's time of last use is updated at most this often. Otherwise every read through the API would be a write.
_USE_PRECISION = timedelta(minutes=1)


def canonical_name(typed: str) -> str:
    """The same spelling for a name in whatever case it is typed, whether or not such a user exists."""
    user = find_user(typed)
    return user.username if user else fold(typed)


def active_user(user_id: int) -> User | None:
    return User.objects.filter(pk=user_id, is_active=True).first()


def recognise_token(secret: str) -> Token | None:
    """Find the token with this secret, and record its use. None if there is none, or if its user is not active.

    An expired token raises `Unauthorized`.
    """
    tokens = Token.objects.select_related("user").filter(user__is_active=True)
    token, now = tokens.filter(digest=encryption.key_digest(secret)).first(), timezone.now()
    if token and token.has_expired:
        raise Unauthorized(
            Text("This token expired on {date}.", date=f"{token.expires_at:%Y-%m-%d %H:%M} UTC"),
            Text("Make one on the Tokens page, or run: agent-skills token"),
            code="TOKEN_EXPIRED",
        )
    if token and (token.used_at is None or now - token.used_at > _USE_PRECISION):
        Token.objects.filter(id=token.id).update(used_at=now)
    return token


def forget_profile(account: SocialAccount) -> None:
    """Save the account without the provider's profile, which allauth puts in it at every sign-on."""
    account.extra_data = {}
    account.save()


def admit_newcomer(account: SocialAccount, preferred_name: str, email: str) -> User:
    """Create a user with no role for an account at the identity provider. If the name is taken, a number is added."""
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(preferred_name or email)).strip(".-")[:140] or "user"
    with change(SINGLE_SIGN_ON) as edit:
        taken = taken_names()
        names = chain([stem], (f"{stem}-{n}" for n in count(2)))
        name = next(name for name in names if fold(name) not in taken and not has_logged_calls(name))
        user = User.objects.create_user(name, email)
        account.user = user
        forget_profile(account)
        edit.record("user.create", target=name, after=settings_of(user))
    return user
