"""Reading people and their tokens, on behalf of an actor."""

from allauth.socialaccount.models import SocialAccount
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet

from skills_app.accounts import lookup, policy
from skills_app.accounts.actor import Actor
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Role, SignOnGroup, Team, Token, User


def list_users(actor: Actor) -> QuerySet[User]:
    return policy.visible_to(actor, User.objects.all())


def get_user(actor: Actor, name: str) -> User:
    user = lookup.find_user(name, list_users(actor))
    if user is None:
        raise NotFound(Text("No user is called {name}.", name=name))
    return user


def find_users(actor: Actor, text: str = "") -> QuerySet[User]:
    """The people whose name or email contains the text. Those who wait for a role come first, and the inactive last.

    Each has the flags `single_sign_on` and `waiting`, and their memberships as `other_teams`. Someone who has connected
    an MCP client does not count as waiting, because that needs no role.
    """
    has_a_place = Q(memberships__isnull=False) | Q(sign_ins__isnull=False)
    users = list_users(actor).annotate(
        single_sign_on=Exists(SocialAccount.objects.filter(user=OuterRef("pk"))),
        waiting=Exists(User.objects.filter(pk=OuterRef("pk"), role="", is_active=True).exclude(has_a_place)),
    )
    if text:
        users = users.filter(Q(username__icontains=text) | Q(email__icontains=text))
    return users.prefetch_related(Prefetch("memberships", to_attr="other_teams")).order_by(
        "-waiting", "-is_active", "username"
    )


def list_tokens(actor: Actor) -> QuerySet[Token]:
    """The tokens that the actor may see, newest first: all of them for an admin, and otherwise the actor's own.

    A request made with a limited token sees only the tokens that are at least as limited.
    """
    tokens = policy.visible_to(actor, Token.objects.select_related("user").order_by("-id"))
    if limit := actor.limited_by:
        return tokens.filter(id__in=[token.id for token in tokens if limit.covers(token)])
    return tokens


def list_sign_on_groups(actor: Actor) -> QuerySet[SignOnGroup]:
    return policy.visible_to(actor, SignOnGroup.objects.order_by("group", "team"))


def list_teams(actor: Actor) -> QuerySet[Team]:
    """The actor's own teams, by name. An admin gets them all."""
    return policy.visible_to(actor, Team.objects.order_by("name"))


def get_team(actor: Actor, name: str) -> Team:
    team = list_teams(actor).filter(name=name).first()
    if team is None:
        raise NotFound(Text("No team is called {name}.", name=name))
    return team


def members_of(actor: Actor, name: str) -> dict[str, str]:
    """Each member's role, by name. Admins are not listed, since they have every right without one."""
    team = get_team(actor, name)
    if team.name == DEFAULT_TEAM:
        return dict(
            User.objects.exclude(role__in=("", Role.ADMIN)).order_by("username").values_list("username", "role")
        )
    return dict(team.memberships.order_by("user__username").values_list("user__username", "role"))
