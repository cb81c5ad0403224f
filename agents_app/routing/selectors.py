"""What operators can ask about routing. The answers come from the worker's snapshot, as an agent's own would."""

from asgiref.sync import async_to_sync

from agents_app.agents.selectors import get_agent
from agents_app.routing.ranker import client
from agents_app.routing.ranker.questions import Kind, ModelStatus
from agents_app.routing.selection import inspection, why
from agents_app.routing.selection.inspection import Inspection, SimilarSkills, TriedMessage
from agents_app.snapshot.resolver import Snapshot
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.skills.selectors import get_skill


def model_status(actor: Actor) -> ModelStatus:
    """The state of the embedding model on this machine."""
    require(actor, Verb.READ, Thing.SKILL)
    return client.model_status()


def try_message(actor: Actor, snapshot: Snapshot, tried: TriedMessage) -> Inspection:
    get_agent(actor, tried.caller.agent)
    return async_to_sync(inspection.inspect)(snapshot, tried)


def easily_confused(actor: Actor, snapshot: Snapshot, agent: str, limit: int = 20) -> tuple[Kind, list[SimilarSkills]]:
    get_agent(actor, agent)
    return inspection.confusable(snapshot, agent, limit)


def why_not_used(actor: Actor, snapshot: Snapshot, skill: str, tried: TriedMessage) -> why.Verdict:
    get_agent(actor, tried.caller.agent)
    get_skill(actor, skill)
    return async_to_sync(why.why)(actor, snapshot, skill, tried)
