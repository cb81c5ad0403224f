"""Sending what is in the outbox, at least once, with retries."""

import asyncio
from datetime import timedelta

import aiohttp
from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation

from skills_app import encryption
from skills_app.accounts.actor import SYSTEM
from skills_app.changes.transaction import change
from skills_app.connections.credentials import proxy_for
from skills_app.core.connections import webhooks
from skills_app.models.notifications import Delivery, Webhook
from skills_app.notifications.events import announcement

RETRY_AFTER_S = (5, 30, 120, 600, 3600, 4 * 3600, 16 * 3600)
TIMEOUT_S = 10
BATCH = 50
KEPT = timedelta(days=30)
_GONE = 410
_MAX_ANSWER_BYTES = 4096


def deliver_due() -> None:
    if due := _claim():
        for delivery, (status, error) in zip(due, asyncio.run(_send_all(due)), strict=True):
            _record_outcome(delivery, status, error)
        Delivery.objects.filter(created_at__lt=timezone.now() - KEPT).delete()


def _claim() -> list[Delivery]:
    """Take the deliveries that are due, and postpone them.

    No other sender will then take them. If this one crashes, they become due again.
    """
    now = timezone.now()
    pending = Delivery.objects.filter(status=Delivery.PENDING, due_at__lte=now, webhook__enabled=True)
    with transaction.atomic():
        locked = pending.select_related("webhook").select_for_update(skip_locked=True, of=["self"])
        due = list(locked.order_by("due_at")[:BATCH])
        Delivery.objects.filter(id__in=[each.id for each in due]).update(due_at=now + timedelta(seconds=3 * TIMEOUT_S))
    return due


def _request(delivery: Delivery) -> webhooks.Request:
    webhook, secrets = delivery.webhook, encryption.unseal(delivery.webhook.sealed)
    text, page = announcement(delivery.event, delivery.data)
    with translation.override(webhook.language):
        said = translation.gettext(text.template).format(**text.values)
    link = settings.PUBLIC_URL.rstrip("/") + page
    payload = {"type": delivery.event, "timestamp": delivery.created_at.isoformat(), "data": delivery.data, "url": link}
    message = webhooks.Message(f"msg_{delivery.message_id.hex}", payload, f"[agent-skills] {said} {link}")
    now = int(timezone.now().timestamp())
    return webhooks.build_request(webhook.format, secrets["url"], secrets["secret"], message, now)


async def _send_all(due: list[Delivery]) -> list[tuple[int, str]]:
    timeout = aiohttp.ClientTimeout(total=TIMEOUT_S)
    async with aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()) as session:
        return await asyncio.gather(*(_send(session, delivery) for delivery in due))


async def _send(session: aiohttp.ClientSession, delivery: Delivery) -> tuple[int, str]:
    """The HTTP status (0 if there was no answer), and what went wrong (empty if nothing did)."""
    try:
        request = _request(delivery)
        async with session.post(
            request.url, data=request.body, headers=request.headers, allow_redirects=False, proxy=proxy_for(request.url)
        ) as sent:
            answer = b""
            while len(answer) < _MAX_ANSWER_BYTES and (chunk := await sent.content.read(_MAX_ANSWER_BYTES)):
                answer += chunk
            return sent.status, webhooks.refusal(delivery.webhook.format, sent.status, answer)
    except encryption.WrongKey as refusal:
        return 0, refusal.message
    except aiohttp.ClientConnectorError as error:
        return 0, str(error)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return 0, type(error).__name__  # The error's own message may contain the URL, which is a secret.


def _record_outcome(delivery: Delivery, status: int, error: str) -> None:
    outcome = {"attempts": delivery.attempts + 1, "error": error, "status": Delivery.DELIVERED}
    if error and status != _GONE and delivery.attempts < len(RETRY_AFTER_S):
        wait = timedelta(seconds=RETRY_AFTER_S[delivery.attempts])
        outcome |= {"status": Delivery.PENDING, "due_at": timezone.now() + wait}
    elif error:
        outcome["status"] = Delivery.FAILED
    if status == _GONE:
        _switch_off(delivery.webhook)
    Delivery.objects.filter(id=delivery.id).update(**outcome)


def _switch_off(webhook: Webhook) -> None:
    with change(SYSTEM) as edit:
        if Webhook.objects.filter(id=webhook.id, enabled=True).update(enabled=False):
            edit.record("webhook.update", target=webhook.name, before={"enabled": True}, after={"enabled": False})
