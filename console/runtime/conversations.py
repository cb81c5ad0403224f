"""Adding a temporary skill to a conversation."""

from typing import Annotated, Any, TypedDict

from msgspec import Meta
from starlette.requests import Request

from agents_app import database
from agents_app.agents.limits import rate_limits
from agents_app.agents.temporary_skills import Lifetime, add_temporary_skill, parse_temporary_skill
from agents_app.snapshot.refresh import snapshots
from console.runtime.callers import ids
from console.runtime.operation import NoFields, all_fields, operation
from skills_app.accounts.actor import Actor
from skills_app.core.budget import Budget
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import Definition
from skills_app.core.values.jsontext import storable
from skills_app.offload import threads


class AddedSkill(TypedDict):
    name: str
    conversation: str
    expires_at: Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


def _body_schema() -> dict[str, Any]:
    """The body's schema for the OpenAPI document: the main fields of a definition, and its lifetime."""
    definition = Definition.model_json_schema()["properties"]
    main = {name: definition[name] for name in ("name", "description", "parameters")}
    lifetime = Lifetime.model_json_schema()["properties"]
    return {"type": "object", "required": ["name", "description"], "properties": main | lifetime}


@operation(
    "POST",
    "/runtime/v1/conversations/{conversation:path}/skills",
    "Conversations",
    status=201,
    body_schema=_body_schema,
    example={"name": "read_attachment", "description": "Reads the attached file.", "ttl_s": 600},
)
async def add_skill(request: Request, caller: Caller, body: NoFields) -> AddedSkill:
    """Offer a temporary skill in one conversation.

    The body is a client-run definition, and `ttl_s` says how long it is offered. It cannot take the name of a stored
    skill. Adding one counts as a call against the agent's rate limit.
    """
    # Spell the id as Postgres will store it, since the snapshot compares it with stored ids and the answer repeats it.
    conversation = storable(ids.parse(request.path_params).conversation)
    if (agent := snapshots.current.agents.get(caller.agent)) and agent.rate_limit:
        await rate_limits.count(caller.agent, agent.rate_limit, 1)
    added, lifetime = await threads.off_loop_within(Budget(), caller.agent, parse_temporary_skill, all_fields(request))
    expires_at = await database.in_thread(add_temporary_skill, Actor.agent(caller.agent), conversation, added, lifetime)
    await snapshots.fresh()
    return {"name": added.name, "conversation": conversation, "expires_at": expires_at.isoformat()}


routes = [add_skill]
