"""Reading webhooks and their deliveries, on behalf of an actor."""

from django.db.models import QuerySet

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import Delivery, Webhook


def list_webhooks(actor: Actor) -> QuerySet[Webhook]:
    return policy.visible_to(actor, Webhook.objects.order_by("name"))


def get_webhook(actor: Actor, name: str) -> Webhook:
    webhook = list_webhooks(actor).filter(name=name).first()
    if webhook is None:
        raise NotFound(Text("No webhook is called {name}.", name=name))
    return webhook


def secret_fingerprints(actor: Actor, webhook: Webhook) -> dict[str, str]:
    """With these a form can tell that someone has changed the URL or the secret, without knowing either."""
    policy.require(actor, Verb.READ, webhook)
    try:
        return {field: encryption.fingerprint_json(value) for field, value in encryption.unseal(webhook.sealed).items()}
    except encryption.WrongKey:
        return {}


def find_deliveries(actor: Actor, webhook: str = "", status: str = "") -> QuerySet[Delivery]:
    """Newest first. An empty filter matches everything."""
    deliveries = policy.visible_to(actor, Delivery.objects.select_related("webhook").order_by("-id"))
    wanted = {"webhook__name": webhook, "status": status}
    return deliveries.filter(**{column: value for column, value in wanted.items() if value})


def find_delivery(actor: Actor, delivery_id: int) -> Delivery | None:
    return find_deliveries(actor).filter(id=delivery_id).first()
