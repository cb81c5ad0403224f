"""The OAuth client that a connection has registered with its MCP server's provider. All its users share it.

It is kept as a memo, since losing it costs only a new registration. Each grant has a copy of its own for refreshing its
tokens.
"""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from agents_app.models import GrantLink, Memo
from skills_app import encryption

# The time is counted from the client's last use, since providers delete clients that lie idle.
LIFETIME = timedelta(days=90)


def for_link(link: GrantLink) -> str:
    """The stored registration, or an empty text if a new client must be registered.

    If a provider has forgotten our client, it shows an error in the browser and tells us nothing. So a user who has
    used a link and never came back gets a new client.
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
