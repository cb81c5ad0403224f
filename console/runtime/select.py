"""Selecting the few skills that suit one message."""

from typing import Annotated

from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from agents_app.picks.notes import notes
from agents_app.routing import selection
from agents_app.snapshot import read_result
from agents_app.snapshot.refresh import snapshots
from console.runtime.callers import Body
from console.runtime.operation import operation
from console.runtime.tools import Format, ToolList, checked_format, tools_body
from skills_app.core.calls.vocabulary import Caller


class Selection(Body, kw_only=True):
    message: str
    limit: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None, Meta(description="The agent's `skill_limit` by default.")
    ] = None
    format: Format = "openai"
    groups: Annotated[list[str], Meta(max_length=1000, description="Groups whose skills are pulled in.")] = []
    tags: Annotated[list[str], Meta(max_length=1000, description="Tags whose skills are pulled in.")] = []
    max_tokens: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="A budget for the list, in estimated tokens.")
    ] = None


@operation(
    "POST",
    "/runtime/v1/tools/select",
    "Lists",
    also_in_query=("user", "conversation", "format"),
    answer=ToolList,
    example={"message": "Where is my order?", "limit": 5},
)
async def select(request: Request, caller: Caller, body: Selection) -> Response:
    """Select the skills that suit a message.

    Core skills come first, and then the best matches in order.
    """
    format, snapshot = checked_format(body.format), snapshots.current
    snapshots.fetched.add(caller.agent)
    chosen = await selection.select(
        snapshot,
        caller,
        body.message,
        body.limit or snapshot.agents[caller.agent].skill_limit,
        format=format,
        groups=body.groups,
        tags=body.tags,
        max_tokens=body.max_tokens,
    )
    notes.note(snapshot, caller, tuple(chosen.tools))
    tools = read_result.offered_with(snapshot, caller.agent, chosen.tools)
    return Response(tools_body(tools, format, {"ranker": chosen.ranker}), media_type="application/json")


routes = [select]
