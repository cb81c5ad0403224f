"""Which sign-ins are still valid. Web workers and the token endpoint ask here, before there is an actor."""

from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from oauth2_provider.models import AccessToken

from agents_app.agents.settings import AgentSettings
from agents_app.models import SignIn
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.models import User


class Bearer(NamedTuple):
    """What an access token stands for. None of it ever changes."""

    sign_in: int
    agent: str
    user: str
    expires: float


def is_open_to(agent: AgentSettings, user: User) -> bool:
    if not (agent.is_open_to_people and user.is_active):
        return False
    if not agent.sign_in_teams:
        return True
    person = Actor.of(user)
    return any(may(person, Verb.READ, Thing.TEAM, team) for team in agent.sign_in_teams)


def unended() -> QuerySet[SignIn]:
    """Deactivating a person ends their sign-ins for good, as it does their sessions."""
    since_deactivation = Q(user__deactivated_at=None) | Q(created_at__gt=F("user__deactivated_at"))
    return SignIn.objects.filter(since_deactivation, expires_at__gt=Now()).select_related("agent", "user", "client")


def in_force(**which: object) -> SignIn | None:
    """The sign-in with these fields, if it has not ended and its agent is still open to its person."""
    found = unended().filter(**which).first()
    return found if found and is_open_to(found.agent.settings, found.user) else None


def bearer_of(token_digest: str) -> Bearer | None:
    tokens = AccessToken.objects.filter(token_checksum=token_digest, refresh_token__isnull=False)
    token = tokens.select_related("refresh_token").first()
    if not token or not (found := unended().filter(token_family=token.refresh_token.token_family).first()):
        return None
    return Bearer(found.id, found.agent.name, found.user.username, token.expires.timestamp())
