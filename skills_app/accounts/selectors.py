"""Reading people and their tokens, on behalf of an actor."""

from allauth.socialaccount.models import SocialAccount
from django.db.models import Exists, OuterRef, Q, QuerySet

from skills_app.accounts import lookup, policy
from skills_app.accounts.actor import Actor
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import Token, User


def list_users(actor: Actor) -> QuerySet[User]:
    return policy.visible_to(actor, User.objects.all())


def get_user(actor: Actor, name: str) -> User:
    user = lookup.find_user(name, list_users(actor))
    if user is None:
        raise NotFound(Text("No user is called {name}.", name=name))
    return user


def find_users(actor: Actor, text: str = "") -> QuerySet[User]:
    """The people whose name or email contains the text. Those who wait for a role come first, and the inactive last.

    Each has the flags `single_sign_on` and `waiting`.
    """
    users = list_users(actor).annotate(
        single_sign_on=Exists(SocialAccount.objects.filter(user=OuterRef("pk"))), waiting=Q(role="", is_active=True)
    )
    if text:
        users = users.filter(Q(username__icontains=text) | Q(email__icontains=text))
    return users.order_by("-waiting", "-is_active", "username")


def list_tokens(actor: Actor) -> QuerySet[Token]:
    """Newest first. An admin gets every token, and anyone else their own."""
    return policy.visible_to(actor, Token.objects.select_related("user").order_by("-id"))
