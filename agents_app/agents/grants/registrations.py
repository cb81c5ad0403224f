"""The client that a connection has registered with its MCP server's provider, which all its users' sign-ins share.

It is kept as a memo, since losing it costs only a new registration: each grant has its own copy, for refreshing.
"""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from agents_app.models import GrantLink, Memo
from skills_app import encryption

# Counted from its last use. Providers delete clients that lie idle.
LIFETIME = timedelta(days=90)


def for_link(link: GrantLink) -> str:
    """Empty if a client must be registered.

    A provider that has forgotten a client tells only the browser. So a user who never came back gets a new one.
    """
    if GrantLink.objects.filter(key=link.key).exclude(state="").exists():
        return ""
    memo = Memo.objects.filter(key=_key(link), expires_at__gt=timezone.now()).first()
    return encryption.unseal(memo.sealed) if memo else ""


def keep(link: GrantLink, registration: str) -> None:
    fields = {"sealed": encryption.seal(registration), "expires_at": timezone.now() + LIFETIME}
    Memo.objects.update_or_create(fields, key=_key(link))


def forget(link: GrantLink) -> None:
    Memo.objects.filter(key=_key(link)).delete()


def _key(link: GrantLink) -> str:
    return encryption.fingerprint_json(["registration", link.connection_id, link.terms, settings.PUBLIC_URL])
