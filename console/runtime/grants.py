"""The accounts that an application's user has connected."""

from typing import Annotated, TypedDict

from msgspec import Meta
from starlette.requests import Request

from agents_app import database
from agents_app.agents.grants import removal, selectors
from agents_app.agents.grants.holders import Holder
from agents_app.snapshot.refresh import snapshots
from console.runtime.callers import Who
from console.runtime.operation import operation
from skills_app.accounts.actor import Actor
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Invalid
from skills_app.core.text import Text


class Grant(TypedDict):
    connection: str
    since: Annotated[str, Meta(description="When the user signed in, in ISO 8601.")]


class Grants(TypedDict):
    grants: list[Grant]


@operation("GET", "/runtime/v1/grants", "Calling")
async def list_grants(request: Request, caller: Caller, query: Who) -> Grants:
    """List the `per_user` connections that a user has signed in to."""
    return await _listed(await _holder(caller))


@operation("POST", "/runtime/v1/grants/{connection}/disconnect", "Calling", example={"user": "u1"})
async def disconnect(request: Request, caller: Caller, body: Who) -> Grants:
    """Disconnect a user's account from a connection.

    The answer lists those that remain.
    """
    holder = await _holder(caller)
    await database.in_thread(removal.disconnect_for_user, holder, request.path_params["connection"])
    return await _listed(holder)


async def _holder(caller: Caller) -> Holder:
    await snapshots.fresh_for(caller)
    if not caller.user:
        raise Invalid.about("user", Text("Give the user's id."))
    return Holder.of(caller)


async def _listed(holder: Holder) -> Grants:
    found = await database.in_thread(selectors.of_claimed_user, Actor.agent(holder.agent), holder.user)
    return {"grants": [{"connection": name, "since": since.isoformat()} for name, since in found]}


routes = [list_grants, disconnect]
