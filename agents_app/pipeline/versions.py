"""What the pipeline needs from a snapshot beyond the resolver's plain answer."""

from collections.abc import Sequence

from agents_app import database
from agents_app.pipeline.flight import Scope
from agents_app.selection import finder
from agents_app.snapshot import Resolution, Snapshot
from agents_app.tools import Tool, load_tool
from skills_app.core.call import Caller
from skills_app.core.redaction import Redactor


async def exact_tool(snapshot: Snapshot, name: str, number: int) -> Tool | None:
    skill = snapshot.skills.get(name)
    served = next((tool for tool in skill.tools if tool.number == number), None) if skill else None
    return served or await database.in_thread(load_tool, name, number)


async def resolve_pinned(snapshot: Snapshot, caller: Caller, name: str, number: int | None) -> Resolution:
    """A workflow keeps the version that it started with, unless that was since switched off or rolled back."""
    resolution = snapshot.resolve(caller, name)
    if resolution.tool is None or resolution.tool.number == number:
        return resolution
    if number is None or number > resolution.tool.number:
        return Resolution(None, "unpublished")
    return Resolution(await exact_tool(snapshot, name, number))


def built_in(snapshot: Snapshot, caller: Caller, name: str) -> Tool | None:
    agent = snapshot.agents.get(caller.agent)
    searches = agent and (agent.find_skills or agent.mcp_search_only)
    return finder.TOOL if searches and name == finder.TOOL.name else None


def redactor_for(snapshot: Snapshot, tools: Sequence[Tool], scope: Scope | None) -> Redactor:
    sensitive: list[str] = []
    secrets: list[str] = []
    for tool in tools:
        sensitive += tool.definition.sensitive
        for name in tool.definition.connections:
            if endpoint := snapshot.connections.get(name):
                secrets += endpoint.secrets
    if scope is None:
        return Redactor(sensitive, secrets)
    redactor = Redactor(sensitive + scope.sensitive, secrets)
    for value in scope.hidden:
        redactor = redactor.knowing(value)
    return redactor
