"""Which version a call gets, and whether it may still run after it has waited."""

from agents_app import database
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.values import CheckedCall, Place
from agents_app.releases import gate
from agents_app.routing.selection import find_skills
from agents_app.snapshot import credentials, read_result
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Resolution, Snapshot
from agents_app.snapshot.tools import Tool, load_runnable_tool, load_superseded_tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.values.names import RESERVED_NAMES

# A new version that differs only in these fields runs a call just as the old one would.
_WORDING_FIELDS = {"title", "description", "group", "core", "tags", "examples", "instructions", "extra"}


async def resolve(snapshot: Snapshot, request: CallRequest, place: Place | None) -> Resolution:
    caller, name = request.caller, request.skill
    if place and place.workflow.scope and request.version is None:
        return await _resolve_pinned(snapshot, caller, name, place.workflow.scope.versions.get(name))
    resolution = snapshot.resolve(caller, name)
    if caller.conversation and name not in snapshot.skills and name not in RESERVED_NAMES:
        # This may be a temporary skill that another worker has just added. Adding one does not raise the store's
        # revision, so the log would not notice that this snapshot is out of date.
        latest = await snapshots.fresh()
        resolution = resolution if name in latest.skills else latest.resolve(caller, name)
    if request.version is not None and resolution.reason in ("", "unpublished"):
        tool = await exact_tool(snapshot, name, request.version)
        return Resolution(tool, "" if tool else "unpublished")
    if resolution.tool and resolution.tool.definition.client_run and not request.channel.can_run_client_skills:
        return Resolution(None, "client_run", resolution.arm)
    if resolution.tool and resolution.tool.definition.steps and snapshot.missing_step(caller, resolution.tool):
        return Resolution(None, "missing_step", resolution.arm)
    if resolution.reason == "unknown" and name == find_skills.TOOL.name and _may_search(snapshot, caller):
        return Resolution(find_skills.TOOL)
    if resolution.reason == "unknown" and name == read_result.TOOL.name:
        return Resolution(read_result.TOOL)
    return resolution


async def exact_tool(snapshot: Snapshot, name: str, number: int) -> Tool | None:
    """Return the version with this number, even if no caller gets it at present."""
    skill = snapshot.skills.get(name)
    served = next((tool for tool in skill.tools if tool.number == number), None) if skill else None
    return served or await database.in_thread(load_runnable_tool, name, number)


async def still_allowed(snapshot: Snapshot, call: CheckedCall, *, under_way: bool = False) -> bool:
    """Whether the call may still run after waiting for a person, for a free slot or for a workflow's earlier steps.

    Set `under_way` for a workflow that has begun. Like its steps, it keeps its version when a newer one is published.
    """
    caller, tool = call.request.caller, call.tool
    assert tool is not None
    agent = snapshot.agents.get(caller.agent)
    if not agent or not agent.enabled or not await credentials.work(snapshot, caller):
        return False
    if call.place and not await still_allowed(snapshot, call.place.workflow, under_way=True):
        return False
    now = snapshot.resolve(caller, tool.name)
    # Rescues, retests and experiments choose their own version, so it need not be the one that the caller gets.
    if call.attempt_of or (call.request.channel.is_experiment and not call.place):
        return now.reason in ("", "unpublished") and not await barred_by_gate(snapshot, call)
    if now.tool and runs_alike(now.tool, tool):
        return True
    keeps_version = call.place or under_way
    return bool(keeps_version and (await _resolve_pinned(snapshot, caller, tool.name, tool.number)).tool)


async def barred_by_gate(snapshot: Snapshot, call: CheckedCall) -> bool:
    """The playground may run any version of a query, but an action only in a version that the gate allows.

    If a served version is an action, a draft counts as one too, even if it is marked as a query.
    """
    skill = snapshot.skills.get(call.request.skill)
    if skill is None or call.tool is None or not any(tool.definition.is_action for tool in [call.tool, *skill.tools]):
        return False
    return await database.in_thread(gate.blocks_running, skill.name, call.tool.number)


async def _resolve_pinned(snapshot: Snapshot, caller: Caller, name: str, number: int | None) -> Resolution:
    """A workflow keeps the version that it started with, unless that was since switched off or rolled back."""
    resolution = snapshot.resolve(caller, name)
    if resolution.tool is None or resolution.tool.number == number:
        return resolution
    if number is None or number > resolution.tool.number:
        return Resolution(None, "unpublished")
    live = snapshot.skills[name].live
    tool = live if live and live.number == number else await database.in_thread(load_superseded_tool, name, number)
    return Resolution(tool, "" if tool else "unpublished")


def runs_alike(one: Tool, other: Tool) -> bool:
    if one is other:
        return True
    first, second = (tool.definition.model_dump(exclude=_WORDING_FIELDS) for tool in (one, other))
    return one.bundle == other.bundle and first == second


def _may_search(snapshot: Snapshot, caller: Caller) -> bool:
    agent = snapshot.agents.get(caller.agent)
    return bool(agent and (agent.find_skills or agent.mcp_search_only))
