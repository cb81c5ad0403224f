"""Sending what is in the outbox, at least once, with retries, and no faster than each service allows."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import aiohttp
from django.db import transaction
from django.db.models import Case, F, QuerySet, When
from django.utils import timezone

from skills_app import encryption
from skills_app.accounts.actor import SYSTEM
from skills_app.changes.transaction import change
from skills_app.connections.credentials import proxy_for
from skills_app.core.connections import webhooks
from skills_app.core.connections.headers import retry_after
from skills_app.models.notifications import Delivery, Webhook
from skills_app.notifications import messages
from skills_app.notifications.events import ROLLBACKS

RETRY_AFTER_S = (5, 30, 120, 600, 3600, 4 * 3600, 16 * 3600)
TIMEOUT_S = 10
MAX_JSON_POSTS = 50
MAX_MERGED = 1000
KEPT = timedelta(days=30)
_LEASE = timedelta(seconds=3 * TIMEOUT_S)
_GONE = 410
_MAX_ANSWER_BYTES = 4096


@dataclass(frozen=True)
class _Post:
    webhook: Webhook
    message: webhooks.Message
    deliveries: list[Delivery]
    not_yet_due: Sequence[Delivery] = ()
    """Deliveries that the message includes although their retry is not due yet. A failure costs them no attempt."""


@dataclass(frozen=True)
class _Outcome:
    error: str
    """Empty if the message arrived."""
    status: int = 0
    pause_s: float = 0
    """How long the service wants to be left alone."""


def deliver_due() -> None:
    if posts := _claim():
        for post, outcome in zip(posts, asyncio.run(_send_all(posts)), strict=True):
            _record_outcome(post, outcome)
        Delivery.objects.filter(created_at__lt=timezone.now() - KEPT).delete()


def _claim() -> list[_Post]:
    """Claim the deliveries that are due, by postponing them for the length of a lease.

    No other sender takes them meanwhile, or posts to the same chat bot. If this one crashes, they become due again.
    """
    now = timezone.now()
    pending = Delivery.objects.filter(status=Delivery.PENDING, webhook__enabled=True)
    if not pending.filter(due_at__lte=now, webhook__quiet_until__lte=now).exists():
        return []
    posts = []
    with transaction.atomic():
        for sharing in _by_url(Webhook.objects.filter(enabled=True).order_by("id").select_for_update(no_key=True)):
            if all(webhook.quiet_until <= now for webhook in sharing):
                posts += _next_posts(pending.filter(webhook__in=sharing), now)
        Delivery.objects.filter(id__in=[each.id for post in posts for each in post.deliveries]).update(
            due_at=now + _LEASE
        )
        bots = [post.webhook.id for post in posts if post.webhook.format in webhooks.CHAT_GAP_S]
        Webhook.objects.filter(id__in=bots).update(quiet_until=now + _LEASE)
    return posts


def _by_url(enabled: QuerySet[Webhook]) -> list[list[Webhook]]:
    """Group the webhooks that have the same URL, because a service's rate limit applies to all of them together."""
    groups = defaultdict(list)
    for webhook in enabled:
        try:
            url = encryption.unseal(webhook.sealed)["url"]
        except encryption.WrongKey:
            url = webhook.name  # Sending will fail, and say why.
        groups[webhook.format, url].append(webhook)
    return list(groups.values())


def _next_posts(pending: QuerySet[Delivery], now: datetime) -> list[_Post]:
    rollbacks_first = Case(When(event__in=ROLLBACKS, then=0), default=1)
    pending = pending.select_related("webhook").order_by(rollbacks_first, "id")
    due = list(pending.filter(due_at__lte=now)[:MAX_JSON_POSTS])
    if due and due[0].webhook.format in webhooks.CHAT_GAP_S:
        return [_chat_post(due[0].webhook, pending.filter(webhook=due[0].webhook), now)]
    return [_Post(each.webhook, messages.single(each), [each]) for each in due]


def _chat_post(webhook: Webhook, pending: QuerySet[Delivery], now: datetime) -> _Post:
    """One message for a chat, which also includes the deliveries that are waiting for a retry.

    Otherwise "is failing" could arrive hours after "is working again".
    """
    message, told = messages.merged(list(pending[:MAX_MERGED]))
    if due := [each for each in told if each.due_at <= now]:
        return _Post(webhook, message, due, [each for each in told if each.due_at > now])
    return _Post(webhook, *messages.merged(list(pending.filter(due_at__lte=now)[:MAX_MERGED])))


async def _send_all(posts: list[_Post]) -> list[_Outcome]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),  # Otherwise a webhook that hangs would keep the others waiting.
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        return await asyncio.gather(*(_send(session, post) for post in posts))


async def _send(session: aiohttp.ClientSession, post: _Post) -> _Outcome:
    format, now = post.webhook.format, int(timezone.now().timestamp())
    try:
        secrets = encryption.unseal(post.webhook.sealed)
        request = webhooks.build_request(format, secrets["url"], secrets["secret"], post.message, now)
        async with session.post(
            request.url, data=request.body, headers=request.headers, allow_redirects=False, proxy=proxy_for(request.url)
        ) as sent:
            answer = b""
            while len(answer) < _MAX_ANSWER_BYTES and (chunk := await sent.content.read(_MAX_ANSWER_BYTES)):
                answer += chunk
    except encryption.WrongKey as refusal:
        return _Outcome(refusal.message)
    except aiohttp.ClientConnectorError as error:
        return _Outcome(str(error))
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return _Outcome(type(error).__name__)  # The error's own message may contain the URL, which is a secret.
    if not (cause := webhooks.refusal(format, sent.status, answer)):
        return _Outcome("")
    asked = retry_after(sent.headers)
    pause_s = webhooks.penalty_s(format, cause) if asked is None else min(asked, RETRY_AFTER_S[-1])
    return _Outcome(cause, sent.status, pause_s)


def _record_outcome(post: _Post, outcome: _Outcome) -> None:
    now = timezone.now()
    if quiet_s := max(outcome.pause_s, webhooks.CHAT_GAP_S.get(post.webhook.format, 0)):
        Webhook.objects.filter(id=post.webhook.id).update(quiet_until=now + timedelta(seconds=quiet_s))
    if outcome.status == _GONE:
        _switch_off(post.webhook)
    if not outcome.error and post.webhook.format in webhooks.CHAT_GAP_S:
        early = Delivery.objects.filter(id__in=[each.id for each in post.not_yet_due])
        early.update(attempts=F("attempts") + 1, error="", status=Delivery.DELIVERED)
        # The service is back, so what did not fit need not wait for its retry.
        Delivery.objects.filter(webhook=post.webhook, status=Delivery.PENDING, due_at__gt=now).update(due_at=now)
    for attempts in {each.attempts for each in post.deliveries}:
        alike = Delivery.objects.filter(id__in=[each.id for each in post.deliveries if each.attempts == attempts])
        alike.update(attempts=attempts + 1, error=outcome.error, **_next_step(attempts, outcome, now))


def _next_step(earlier_attempts: int, outcome: _Outcome, now: datetime) -> dict[str, object]:
    if not outcome.error:
        return {"status": Delivery.DELIVERED}
    if outcome.status == _GONE or earlier_attempts >= len(RETRY_AFTER_S):
        return {"status": Delivery.FAILED}
    return {"status": Delivery.PENDING, "due_at": now + timedelta(seconds=RETRY_AFTER_S[earlier_attempts])}


def _switch_off(webhook: Webhook) -> None:
    with change(SYSTEM) as edit:
        if Webhook.objects.filter(id=webhook.id, enabled=True).update(enabled=False):
            edit.record("webhook.update", target=webhook.name, before={"enabled": True}, after={"enabled": False})
