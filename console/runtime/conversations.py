"""Temporary skills."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents_app import database
from agents_app.agents.temporary_skills import add_temporary_skill
from agents_app.snapshot.refresh import snapshots
from console.runtime.http import MAX_ID_CHARS, authenticate, json_response, read_json, text_field
from skills_app.accounts.actor import Actor
from skills_app.core.values.jsontext import storable


async def add_skill(request: Request) -> Response:
    caller = await authenticate(request)
    conversation = storable(text_field(request.path_params, "conversation", MAX_ID_CHARS))
    data = await read_json(request)
    definition, expires_at = await database.in_thread(
        add_temporary_skill, Actor.agent(caller.agent), conversation, data
    )
    await snapshots.fresh()
    body = {"name": definition.name, "conversation": conversation, "expires_at": expires_at.isoformat()}
    return json_response(body, 201)


routes = [Route("/runtime/v1/conversations/{conversation:path}/skills", add_skill, methods=["POST"])]
