"""Webhooks and their delivery log."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from console.api.base import PageQuery, body, describe, paged, query
from console.api.team_field import InTeam, move_if_asked, take_team
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.notifications import selectors, webhooks

if TYPE_CHECKING:
    from skills_app.models import Delivery, Webhook


class DeliveryQuery(PageQuery):
    webhook: str = ""
    status: str = ""


class WebhookSettings(webhooks.WebhookSettings, InTeam):
    pass


def _show(webhook: Webhook) -> dict[str, Any]:
    return webhooks.describe(webhook) | {"team": webhook.team_id}


def _show_delivery(delivery: Delivery) -> dict[str, Any]:
    fields = ("id", "event", "data", "status", "attempts", "error", "created_at", "next_attempt_at")
    return {field: getattr(delivery, field) for field in fields} | {"webhook": delivery.webhook.name}


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@describe("GET", "List webhooks", query=PageQuery, many=True)
@describe("POST", "Add a webhook", body=WebhookSettings, status=201, details="A made `secret` is shown once.")
@api_view(["GET", "POST"])
def all_webhooks(request: Request) -> Response:
    if request.method == "POST":
        data = body(request)
        team = take_team(data)
        created, secret = webhooks.create_webhook(actor(request), data, team)
        return Response(_show(created) | ({"secret": secret} if secret else {}), status=201)
    rows = selectors.list_webhooks(actor(request))
    return paged(request, rows, _show, query(request, PageQuery), order="name")


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@describe("GET", "Get a webhook")
@describe("PATCH", "Change a webhook", body=dict, details="`url`, `secret`, `language`, `events`, `enabled` or `team`.")
@describe("DELETE", "Remove a webhook", status=204)
@api_view(["GET", "PATCH", "DELETE"])
def webhook(request: Request, name: str) -> Response:
    if request.method == "DELETE":
        webhooks.delete_webhook(actor(request), name)
        return Response(status=204)
    if request.method == "PATCH":
        changes = body(request)
        if not move_if_asked(actor(request), changes, "webhooks", selectors.get_webhook(actor(request), name)):
            webhooks.update_webhook(actor(request), name, changes)
    return Response(_show(selectors.get_webhook(actor(request), name)))


@about(Thing.WEBHOOK, read=Verb.TRY, write=Verb.TRY)
@describe("POST", "Send a test message", status=202)
@api_view(["POST"])
def send_test(request: Request, name: str) -> Response:
    return Response(_show_delivery(webhooks.send_test(actor(request), name)), status=202)


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@describe("GET", "List deliveries", query=DeliveryQuery, many=True)
@api_view(["GET"])
def deliveries(request: Request) -> Response:
    filters = query(request, DeliveryQuery)
    rows = selectors.find_deliveries(actor(request), filters.webhook, filters.status)
    return paged(request, rows, _show_delivery, filters)


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@describe("POST", "Send a delivery again", status=202)
@api_view(["POST"])
def retry(request: Request, delivery_id: int) -> Response:
    return Response(_show_delivery(webhooks.retry(actor(request), delivery_id)), status=202)


urlpatterns = [
    path("webhooks", all_webhooks),
    path("webhooks/<name>", webhook),
    path("webhooks/<name>/test", send_test),
    path("deliveries", deliveries),
    path("deliveries/<int:delivery_id>/retry", retry),
]
