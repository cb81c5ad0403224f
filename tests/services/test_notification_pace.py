"""Notifications against stand-ins that enforce each service's limits, on a clock that the test moves."""

from datetime import timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest
from django.utils import timezone

from skills_app.accounts.actor import COMMAND_LINE
from skills_app.models import Delivery
from skills_app.notifications import delivery
from skills_app.notifications.webhooks import create_webhook
from tests.harness.chat_bots import SECRET, chat_bot

SERVICES = ["slack", "feishu", "dingtalk", "wecom"]
HELD = ("approval.waiting", {"skill": "refund", "agent": "support", "call_id": "c1"})
ROLLBACK = ("rollout.guard_rollback", {"skill": "refund", "version": 2, "percent": 10})


class Clock:
    def __init__(self):
        self.now = timezone.now().replace(microsecond=0) + timedelta(minutes=1)

    def deliver_after(self, seconds):
        self.now += timedelta(seconds=seconds)
        delivery.deliver_due()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(delivery, "timezone", SimpleNamespace(now=lambda: clock.now))
    return clock


@pytest.fixture
def start_bot(clock, cleanup):
    return lambda service: cleanup.enter_context(chat_bot(service, lambda: clock.now.timestamp()))


@pytest.fixture
def add_hook(unique, cleanup):
    def add(format, url, **more):
        secret = "" if format == "json" else SECRET
        fields = {"name": unique("hook"), "format": format, "url": url, "secret": secret, "events": []}
        hook, _ = create_webhook(COMMAND_LINE, fields | more)
        cleanup.callback(hook.delete)
        return hook

    return add


def queue(hook, *events):
    Delivery.objects.bulk_create(Delivery(webhook=hook, event=event, data=data) for event, data in events)


def statuses(hook):
    return set(hook.deliveries.values_list("status", flat=True))


@pytest.mark.parametrize("service", SERVICES)
def test_a_burst_is_one_message_with_the_rollback_first(service, start_bot, add_hook, clock):
    bot = start_bot(service)
    hook = add_hook(service, bot.url)
    queue(hook, *[HELD] * 40, ROLLBACK)
    clock.deliver_after(0)
    [text] = bot.texts
    rollback, held = text.split("\n")
    assert rollback.startswith("[agent-skills] The guard ended the rollout of refund v2")
    assert held.startswith("40 calls to refund are waiting for approval.") and held.endswith("/approvals")
    assert statuses(hook) == {"delivered"}


@pytest.mark.parametrize(("service", "step_s"), [("slack", 0.4), ("feishu", 0.1), ("dingtalk", 2), ("wecom", 2)])
def test_a_steady_stream_through_two_webhooks_stays_within_the_bots_rate(service, step_s, start_bot, add_hook, clock):
    bot = start_bot(service)
    hooks = [add_hook(service, bot.url) for _ in range(2)]
    for _ in range(24):
        for hook in hooks:
            queue(hook, HELD)
        clock.deliver_after(step_s)
    for _ in hooks:
        clock.deliver_after(4)
    assert bot.refusals == []
    assert [statuses(hook) for hook in hooks] == [{"delivered"}] * 2


def test_what_does_not_fit_follows_in_the_next_message(start_bot, add_hook, clock):
    bot = start_bot("wecom")
    hook = add_hook("wecom", bot.url, language="zh-hans")
    names = [f"skill_{number:02}" for number in range(30)]
    queue(hook, *[(ROLLBACK[0], ROLLBACK[1] | {"skill": name}) for name in names])
    for _ in range(4):
        clock.deliver_after(4)
    lines = [line for text in bot.texts for line in text.split("\n")]
    assert [line.split("/")[-2] for line in lines] == names
    assert (bot.refusals, len(bot.texts) > 1) == ([], True)


@pytest.mark.parametrize(("service", "wait_s"), [("slack", 30), ("feishu", 60), ("dingtalk", 600), ("wecom", 60)])
def test_a_bot_that_others_have_flooded_is_left_alone(service, wait_s, start_bot, add_hook, clock):
    bot = start_bot(service)
    hook = add_hook(service, bot.url)
    bot.times += [clock.now.timestamp()] * 100
    queue(hook, HELD)
    clock.deliver_after(0)
    queue(hook, ROLLBACK)
    clock.deliver_after(wait_s - 1)
    assert (len(bot.refusals), bot.texts) == (1, [])
    clock.deliver_after(1)
    assert (len(bot.refusals), len(bot.texts), statuses(hook)) == (1, 1, {"delivered"})


def test_a_json_webhook_gets_each_event_and_may_ask_for_a_pause_by_date(downstream, add_hook, clock):
    hook = add_hook("json", f"{downstream.url}/paced")
    now, later = (format_datetime(clock.now + timedelta(seconds=ahead), usegmt=True) for ahead in (0, 90))
    downstream.on("/paced", {}, status=503, headers={"Date": now, "Retry-After": later})
    queue(hook, HELD)
    clock.deliver_after(0)
    downstream.on("/paced", {})
    queue(hook, *[HELD] * 4)
    clock.deliver_after(89)
    assert len(downstream.sent_to("/paced")) == 1
    clock.deliver_after(1)
    assert (len(downstream.sent_to("/paced")), statuses(hook)) == (6, {"delivered"})


def test_after_an_outage_a_rollback_does_not_wait_behind_newer_events(downstream, add_hook, clock):
    hook = add_hook("slack", f"{downstream.url}/away")
    downstream.on("/away", {}, status=500)
    queue(hook, ROLLBACK)
    for wait_s in (0, 5, 30, 120, 600):
        clock.deliver_after(wait_s)
    queue(hook, HELD)
    clock.deliver_after(2)
    assert sorted(hook.deliveries.values_list("attempts", flat=True)) == [1, 5]
    downstream.on("/away", {})
    clock.deliver_after(5)
    rollback, held = downstream.sent_to("/away")[-1].json["text"].split("\n")
    assert ("ended the rollout" in rollback, "waiting" in held, statuses(hook)) == (True, True, {"delivered"})
