"""What operators can ask about routing. The answers come from the worker's snapshot, as an agent's own would."""

from asgiref.sync import async_to_sync

from agents_app.routing.ranker import client
from agents_app.routing.ranker.questions import Kind, ModelStatus
from agents_app.routing.selection import inspection, why
from agents_app.routing.selection.inspection import Inspection, Pair, TriedMessage
from agents_app.snapshot.resolver import Snapshot
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require


def model_status(actor: Actor) -> ModelStatus:
    """The state of the embedding model on this machine."""
    require(actor, Verb.READ, Thing.SKILL)
    return client.model_status()


def try_message(actor: Actor, snapshot: Snapshot, tried: TriedMessage) -> Inspection:
    _require_reading(actor)
    return async_to_sync(inspection.inspect)(snapshot, tried)


def easily_confused(actor: Actor, snapshot: Snapshot, agent: str, limit: int = 20) -> tuple[Kind, list[Pair]]:
    _require_reading(actor)
    return inspection.confusable(snapshot, agent, limit)


def why_not_used(actor: Actor, snapshot: Snapshot, skill: str, tried: TriedMessage) -> why.Verdict:
    _require_reading(actor)
    return async_to_sync(why.why)(actor, snapshot, skill, tried)


def _require_reading(actor: Actor) -> None:
    require(actor, Verb.READ, Thing.SKILL)
    require(actor, Verb.READ, Thing.AGENT)
