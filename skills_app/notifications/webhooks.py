"""Adding, changing and removing webhooks."""

import base64
import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from django.utils import timezone
from pydantic import AfterValidator, Field, field_validator

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import change
from skills_app.core.connections.unsealed import is_http_url
from skills_app.core.connections.webhooks import SECRET_PREFIX
from skills_app.core.errors import Conflict, Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import check_name
from skills_app.core.values.typed_input import Strict
from skills_app.models.notifications import Delivery, Webhook
from skills_app.notifications.events import EVENTS, TEST, Event
from skills_app.notifications.selectors import find_delivery, get_webhook

_PLAIN = ("name", "format", "language", "events", "enabled")


class WebhookSettings(Strict):
    name: Annotated[str, AfterValidator(check_name)]
    url: str = Field(max_length=2000, repr=False)
    format: Literal["json", "slack", "feishu", "dingtalk", "wecom"] = "json"
    secret: str = Field("", max_length=200, repr=False, description="Feishu's or DingTalk's. For json, one is made.")
    language: Literal["en", "zh-hans"] = "en"
    events: list[Event] = list(EVENTS)
    enabled: bool = True

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        url = url.strip()
        if not is_http_url(url):
            raise ValueError(Text("Give the webhook's http or https URL."))
        return url


def describe(webhook: Webhook) -> dict[str, Any]:
    """What pages, answers and the audit log may show."""
    return {field: getattr(webhook, field) for field in (*_PLAIN, "host")}


def create_webhook(actor: Actor, data: Mapping[str, Any], team: str = "") -> tuple[Webhook, str]:
    """The webhook and, if one was made for it, its signing secret, which cannot be read again."""
    team = policy.team_for_new(actor, Thing.WEBHOOK, team)
    settings = WebhookSettings.parse(data)
    made = ""
    if settings.format == "json" and not settings.secret:
        made = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    with change(actor) as edit:
        if Webhook.objects.filter(name=settings.name).exists():
            raise Conflict.about("name", Text("A webhook is already called {name}.", name=settings.name))
        webhook = _save(Webhook(team_id=team), settings, made or settings.secret)
        edit.record("webhook.create", target=webhook.name, after=describe(webhook))
    return webhook, made


def update_webhook(actor: Actor, name: str, changes: Mapping[str, Any]) -> Webhook:
    """An omitted field is unchanged."""
    with change(actor) as edit:
        webhook = get_webhook(actor, name)
        policy.require(actor, Verb.CHANGE, webhook)
        before = describe(webhook)
        stored = {} if {"url", "secret"} <= changes.keys() else encryption.unseal(webhook.sealed)
        settings = WebhookSettings.parse({field: before[field] for field in _PLAIN} | stored | dict(changes))
        for field in ("name", "format"):
            if getattr(settings, field) != before[field]:
                raise Invalid.about(field, Text("This field never changes."))
        if settings.url != stored.get("url"):
            webhook.quiet_until = timezone.now()
        _save(webhook, settings, settings.secret)
        replaced = {"secrets_replaced": True} if {"url", "secret"} & changes.keys() else {}
        edit.record("webhook.update", target=name, before=before, after=describe(webhook) | replaced)
    return webhook


def delete_webhook(actor: Actor, name: str) -> None:
    with change(actor) as edit:
        webhook = get_webhook(actor, name)
        policy.require(actor, Verb.CHANGE, webhook)
        edit.record("webhook.delete", target=name, before=describe(webhook))
        webhook.delete()


def send_test(actor: Actor, name: str) -> Delivery:
    webhook = get_webhook(actor, name)
    policy.require(actor, Verb.TRY, webhook)
    _refuse_if_off(webhook)
    return Delivery.objects.create(webhook=webhook, event=TEST, data={})


def retry(actor: Actor, delivery_id: int) -> Delivery:
    """Try again as soon as the service's rate allows, under the same message id."""
    delivery = find_delivery(actor, delivery_id)
    if delivery is None:
        raise NotFound(Text("There is no such delivery."))
    policy.require(actor, Verb.CHANGE, delivery)
    _refuse_if_off(delivery.webhook)
    delivery.status, delivery.due_at = Delivery.PENDING, timezone.now()
    delivery.save(update_fields=["status", "due_at"])
    return delivery


def _refuse_if_off(webhook: Webhook) -> None:
    if not webhook.enabled:
        raise Conflict(Text("The webhook {name} is switched off.", name=webhook.name), Text("Switch it on first."))


def _save(webhook: Webhook, settings: WebhookSettings, secret: str) -> Webhook:
    secret = secret.strip()
    if settings.format == "json" and not _is_signing_secret(secret):
        raise Invalid.about("secret", Text("A signing secret is whsec_ and 24 to 64 bytes in base64."))
    if not webhook.enabled or set(settings.events) - set(webhook.events or ()):
        webhook.listening_since = timezone.now()
    for field in _PLAIN:
        setattr(webhook, field, getattr(settings, field))
    webhook.host = urlsplit(settings.url).hostname or ""
    webhook.sealed = encryption.seal({"url": settings.url, "secret": secret})
    webhook.save()
    return webhook


def _is_signing_secret(secret: str) -> bool:
    try:
        return 24 <= len(base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)) <= 64
    except ValueError:
        return False
