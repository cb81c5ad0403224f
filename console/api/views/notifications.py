"""Webhooks and their delivery log."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from console.api.base import PageQuery, body, describe, paged, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.notifications import selectors, webhooks

if TYPE_CHECKING:
    from skills_app.models import Delivery


class DeliveryQuery(PageQuery):
    webhook: str = ""
    status: str = ""


def _show_delivery(delivery: Delivery) -> dict[str, Any]:
    fields = ("id", "event", "data", "status", "attempts", "error", "created_at", "next_attempt_at")
    return {field: getattr(delivery, field) for field in fields} | {"webhook": delivery.webhook.name}


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@describe("GET", "List webhooks", query=PageQuery, many=True)
@describe("POST", "Add a webhook", body=webhooks.WebhookSettings, status=201, details="A made `secret` is shown once.")
@api_view(["GET", "POST"])
def all_webhooks(request: Request) -> Response:
    if request.method == "POST":
        created, secret = webhooks.create_webhook(actor(request), body(request))
        return Response(webhooks.describe(created) | ({"secret": secret} if secret else {}), status=201)
    rows = selectors.list_webhooks(actor(request))
    return paged(request, rows, webhooks.describe, query(request, PageQuery), order="name")


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@describe("GET", "Get a webhook")
@describe("PATCH", "Change a webhook", body=dict, details="`url`, `secret`, `language`, `events` or `enabled`.")
@describe("DELETE", "Remove a webhook", status=204)
@api_view(["GET", "PATCH", "DELETE"])
def webhook(request: Request, name: str) -> Response:
    if request.method == "DELETE":
        webhooks.delete_webhook(actor(request), name)
        return Response(status=204)
    if request.method == "PATCH":
        return Response(webhooks.describe(webhooks.update_webhook(actor(request), name, body(request))))
    return Response(webhooks.describe(selectors.get_webhook(actor(request), name)))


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
