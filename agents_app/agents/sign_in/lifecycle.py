"""Beginning, ending and forgetting sign-ins.

Only an ending is a `change`. Workers learn of a new sign-in when its token first reaches them, so beginning or
refreshing one neither waits for other writers nor makes anyone reload.
"""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application, Grant, RefreshToken, clear_expired

from agents_app.agents.sign_in import lookup
from agents_app.models import Agent, NewClientCount, SignIn
from skills_app.accounts import policy
from skills_app.accounts.actor import SYSTEM, Actor
from skills_app.accounts.policy import Verb
from skills_app.changes.transaction import change
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import AuditRecord, User

LIFETIME = timedelta(days=30)
# An identity provider does not tell us when it removes someone, so its people have to sign on again sooner.
LIFETIME_WITHOUT_PASSWORD = timedelta(days=7)
UNUSED_CLIENT_LIFETIME = timedelta(days=7)
# A client remembers its registration, and would be stuck if we deleted it. A registration stays while it has a sign-in,
# so ended sign-ins are kept for this long.
ENDED_KEPT = timedelta(days=365)


def lifetime_for(user: User) -> timedelta:
    return LIFETIME if user.has_usable_password() else LIFETIME_WITHOUT_PASSWORD


def begin(grant: Grant, agent: Agent, token_family: UUID) -> None:
    """Record the consent that this authorization code stood for."""
    sign_in = SignIn.objects.create(
        user=grant.user,
        agent=agent,
        client=grant.application,
        redirect_uri=grant.redirect_uri,
        token_family=token_family,
        expires_at=timezone.now() + lifetime_for(grant.user),
    )
    who, details = grant.user.username, _described(sign_in)
    AuditRecord.objects.create(actor=who, action="client.connect", team=agent.team_id, target=who, after=details)


def disconnect(actor: Actor, sign_in_id: int) -> None:
    sign_in = policy.visible_to(actor, lookup.unended()).filter(id=sign_in_id).first()
    if sign_in is None:
        raise NotFound(Text("No such client is connected."))
    policy.require(actor, Verb.CHANGE, sign_in)
    _end(actor, sign_in, "disconnected")


def end_if_revoked(token_family: UUID, cause: str) -> None:
    """End a sign-in whose tokens the library has revoked, so that workers which remember one of them refuse it too."""
    has_token = RefreshToken.objects.filter(token_family=token_family, revoked=None).exists()
    if not has_token and (sign_in := lookup.unended().filter(token_family=token_family).first()):
        # Other writers lock the store first and tokens second. Waiting for the commit keeps to that order.
        transaction.on_commit(lambda: _end(SYSTEM, sign_in, cause))


def end_all() -> None:
    """End every sign-in after a restore.

    The backup has tokens that were since spent or revoked, and lacks newer ones.
    """
    SignIn.objects.update(expires_at=F("created_at"))
    Grant.objects.all().delete()
    RefreshToken.objects.all().delete()
    AccessToken.objects.filter(user__isnull=False).delete()


def forget_old() -> None:
    now = timezone.now()
    clear_expired()
    SignIn.objects.filter(expires_at__lt=now - ENDED_KEPT, created_at__lt=now - ENDED_KEPT).delete()
    Application.objects.filter(sign_ins=None, grant=None, updated__lt=now - UNUSED_CLIENT_LIFETIME).delete()
    NewClientCount.objects.filter(minute__lt=now - timedelta(minutes=2)).delete()


def _end(actor: Actor, sign_in: SignIn, cause: str) -> None:
    with change(actor) as edit:
        if lookup.unended().filter(id=sign_in.id).update(expires_at=F("created_at")):
            details = _described(sign_in) | {"cause": cause}
            edit.record("client.disconnect", team=sign_in.agent.team_id, target=sign_in.user.username, before=details)


def _described(sign_in: SignIn) -> dict[str, str]:
    return {"agent": sign_in.agent.name, "client": str(sign_in.client), "redirect_uri": sign_in.redirect_uri}
