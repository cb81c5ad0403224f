"""The few skills that suit one message."""

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents_app.routing import selection
from agents_app.snapshot.refresh import snapshots
from console.runtime.http import authenticate, identify, read_json, text_field
from console.runtime.tools import format_of, tools_body
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict

_SHARED = frozenset({"user", "conversation", "context", "format", "message"})


class Options(Strict):
    limit: int | None = Field(None, ge=1, le=1000, description="The agent's `skill_limit` by default, which is 20.")
    groups: list[str] = Field([], max_length=1000, description="Groups whose skills are pulled in.")
    tags: list[str] = Field([], max_length=1000, description="Tags whose skills are pulled in.")
    max_tokens: int | None = Field(None, ge=1, description="A budget for the list, in estimated tokens.")


async def select(request: Request) -> Response:
    agent = await authenticate(request)
    body = await read_json(request)
    options = Options.parse({name: value for name, value in body.items() if name not in _SHARED and value is not None})
    if body.get("message") is None:
        raise Invalid.by_field({"message": [Text("This field is required.")]})
    fields = {**request.query_params, **body}
    caller, format, snapshot = identify(agent, request, fields), format_of(fields), snapshots.current
    snapshots.fetched.add(caller.agent)
    chosen = await selection.select(
        snapshot,
        caller,
        text_field(body, "message"),
        options.limit or snapshot.agents[caller.agent].skill_limit,
        format=format,
        **options.model_dump(exclude={"limit"}),
    )
    return Response(tools_body(chosen.tools, format, {"ranker": chosen.ranker}), media_type="application/json")


routes = [Route("/runtime/v1/tools/select", select, methods=["POST"])]
