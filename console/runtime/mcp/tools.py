"""What an MCP client is offered, and a call's answer in the form of a tool result."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

from mcp_types.version import LATEST_PROTOCOL_VERSION
from msgspec import structs

from agents_app import pipeline
from agents_app.picks.notes import notes
from agents_app.pipeline import Answer, CallRequest
from agents_app.pipeline.long_calls import cancelling
from agents_app.snapshot import read_result
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from console.runtime.mcp import blocks
from skills_app.core.calls.vocabulary import Caller, CallError, Report, Status
from skills_app.core.errors import Conflict, Forbidden, NotFound
from skills_app.core.formats import render_tool
from skills_app.core.schema.validator import Validator
from skills_app.core.values import jsontext
from skills_app.core.values.surrogates import without_surrogates


@dataclass(frozen=True)
class BuiltIn:
    """A tool that only MCP clients get. It has the attributes of a `Tool` that a list needs."""

    entry: dict[str, Any]
    mcp_entries: dict[str, bytes] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.entry["name"])


CALL_SKILL = BuiltIn(
    {
        "name": "call_skill",
        "description": "Call a skill that find_skills returned, with arguments that fit its parameters.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "The skill's name."},
                "arguments": {"type": "object", "description": "The skill's arguments.", "additionalProperties": True},
            },
            "required": ["name"],
        },
    }
)
_ABOUT_A_CALL = {
    "type": "object",
    "properties": {"call_id": {"type": "string", "description": "The call_id that you were given."}},
    "required": ["call_id"],
}
CHECK_CALL = BuiltIn(
    {
        "name": "check_call",
        "description": "See what became of a call that was running or waiting for approval. It never runs anything.",
        "inputSchema": _ABOUT_A_CALL,
        "annotations": {"readOnlyHint": True},
    }
)
CANCEL_CALL = BuiltIn(
    {
        "name": "cancel_call",
        "description": "Stop a call that is still running, if the user asks you to. What it has done is not undone.",
        "inputSchema": _ABOUT_A_CALL,
    }
)

_NO_SUCH_CALL = CallError("INVALID_ARGUMENTS", "There is no such call.", "Send the call_id that you were given.")
_SCHEMA_NOTE = "The call succeeded; do not repeat it. Its result is cut, or differs from the declared output schema."
_IS_LONG = attrgetter("is_long")
_FOLLOW_UPS = frozenset({CHECK_CALL.name, CANCEL_CALL.name})

_entries: WeakKeyDictionary[Tool, dict[str, Any]] = WeakKeyDictionary()
_validators: WeakKeyDictionary[Tool, Validator] = WeakKeyDictionary()


def listed(caller: Caller) -> list[Tool | BuiltIn]:
    snapshot = snapshots.current
    snapshots.fetched.add(caller.agent)
    if not snapshot.agents[caller.agent].mcp_search_only:
        notes.note(snapshot, caller, "run_by_server")
    return offered(snapshot, caller)


def offered(snapshot: Snapshot, caller: Caller) -> list[Tool | BuiltIn]:
    if snapshot.agents[caller.agent].mcp_search_only:
        from agents_app.routing.selection import find_skills

        return [CALL_SKILL, *read_result.offered_with(snapshot, caller.agent, [find_skills.TOOL])]
    tools = [tool for tool in snapshot.offered(caller) if not tool.client_run]
    may_wait = [tool for tool in tools if tool.may_wait]
    check_call = [CHECK_CALL] if may_wait and _no_skill_named(CHECK_CALL.name) else []
    cancel_call = (
        [CANCEL_CALL] if may_wait and any(map(_IS_LONG, may_wait)) and _no_skill_named(CANCEL_CALL.name) else []
    )
    return [*read_result.offered_with(snapshot, caller.agent, tools), *check_call, *cancel_call]


def entries(tools: Iterable[Tool | BuiltIn]) -> list[dict[str, Any]]:
    return [tool.entry if isinstance(tool, BuiltIn) else _entry(tool) for tool in tools]


async def call(request: CallRequest) -> Answer:
    if request.skill == CALL_SKILL.name and _is_in_search_mode(request.caller):
        given = request.arguments or {}
        request = structs.replace(request, skill=str(given.get("name", "")), arguments=given.get("arguments"))
    if request.skill in _FOLLOW_UPS and _no_skill_named(request.skill):
        return await _follow_up(request)
    return await pipeline.call(request)


def result(answer: Answer, caller: Caller, asked: str, revision: str = LATEST_PROTOCOL_VERSION) -> dict[str, Any]:
    """The answer as a tool result. The client will validate it against the output schema of the tool `asked`."""
    if answer.status in (Status.AWAITING_CONFIRMATION, Status.RUNNING):
        return _error(_waiting_text(answer, caller))
    value, failed = answer.result, answer.status is not Status.OK
    if not failed and not _fits_output_schema(value, snapshots.current.resolve(caller, asked).tool):
        # Clients discard a result that does not fit the schema, but they do show an error to the model.
        answer, failed = structs.replace(answer, notes=[*answer.notes, _SCHEMA_NOTE]), True
    text = "" if answer.files else answer.content()
    shown: dict[str, Any]
    shown = blocks.with_files(answer, revision) if answer.files else {"content": [{"type": "text", "text": text}]}
    shown["isError"] = failed
    # Older revisions take only an object here.
    shown |= {"structuredContent": value} if isinstance(value, dict) and not failed else {}
    return without_surrogates(shown) if answer.files or isinstance(value, str) or "\\ud" in text else shown


def _entry(tool: Tool) -> dict[str, Any]:
    if (entry := _entries.get(tool)) is None:
        entry = without_surrogates(render_tool(tool.definition, "mcp"))
        for schema in (entry[key] for key in ("inputSchema", "outputSchema") if key in entry):
            # Older revisions refuse a whole list over one property whose schema is `true` or `false`.
            for name, child in schema.get("properties", {}).items():
                if isinstance(child, bool):
                    schema["properties"][name] = {} if child else {"not": {}}
        _entries[tool] = entry
    return entry


def _fits_output_schema(value: Any, tool: Tool | None) -> bool:
    schema = _entry(tool).get("outputSchema") if tool and tool.definition.returns else None
    if tool is None or schema is None:
        return True
    if tool not in _validators:
        _validators[tool] = Validator(schema)
    return _validators[tool].accepts(value)


async def _follow_up(request: CallRequest) -> Answer:
    await snapshots.fresh_for(request.caller)
    try:
        call_id = str(jsontext.loads(request.raw_arguments)["call_id"])
        if request.skill == CANCEL_CALL.name:
            return await cancelling.cancel_own(request.caller, call_id)
        return await pipeline.lookup(call_id, request.caller, own_only=True)
    except (NotFound, LookupError, TypeError, ValueError):
        error = _NO_SUCH_CALL
    except (Conflict, Forbidden) as refusal:
        error = CallError(refusal.code, refusal.message, refusal.action)
    return Answer("", None, request.skill, status=Status.REJECTED, error=error)


def _waiting_text(answer: Answer, caller: Caller) -> str:
    how = "call_skill with the name check_call and" if _is_in_search_mode(caller) else "check_call with"
    action = f"Do not send it again. Tell the user, and later call {how} this call_id to learn the outcome."
    error = replace(answer.error or CallError("IN_PROGRESS", "The call is still running."), action=action)
    told: dict[str, Any] = {"status": answer.status.value, "call_id": answer.call_id, "error": error.body()}
    if answer.progress and answer.progress != Report():
        told["progress"] = answer.body()["progress"]
    return jsontext.dumps(told)


def _error(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _is_in_search_mode(caller: Caller) -> bool:
    return snapshots.current.agents[caller.agent].mcp_search_only


def _no_skill_named(name: str) -> bool:
    """If a stored skill has a built-in tool's name, the skill wins."""
    return name not in snapshots.current.skills
