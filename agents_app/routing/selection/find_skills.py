"""The find_skills tool, with which a model looks for more skills in the middle of a task."""

from collections.abc import Mapping
from typing import Any

from agents_app.routing.ranker import client
from agents_app.routing.selection.skill_table import table_of
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import Definition

DEFAULT_LIMIT = 5

DEFINITION = Definition.model_validate(
    {
        "name": "find_skills",
        "description": "Search for more skills. Use it when none of your tools can do the next step of the task, "
        "before you tell the user that it cannot be done. Search for one step at a time.",
        "parameters": {
            "type": "object",
            "properties": {
                "query": {
                    "type": "string",
                    "minLength": 1,
                    "description": "What needs doing, in any language, such as: cancel an order",
                },
                "limit": {
                    "type": "integer",
                    "minimum": 1,
                    "maximum": 20,
                    "description": f"{DEFAULT_LIMIT} by default.",
                },
            },
            "required": ["query"],
        },
        # The pipeline calls `find`, and never this executor. Any type but `client` would do.
        "executor": {"type": "instructions"},
        "timeout_s": 60,
        "max_chars": 1_000_000,  # A model cannot call a skill whose schema was cut short.
    }
)
TOOL = Tool(DEFINITION)


async def find(
    snapshot: Snapshot, caller: Caller, arguments: Mapping[str, Any], *, client_run: bool = True
) -> list[Tool]:
    """Run the tool on prechecked arguments. Without `client_run`, it finds only skills that the server runs."""

    def search() -> list[Tool]:
        available = table_of(snapshot, caller.agent).available_to(snapshot, caller)
        ranking = available.rank(arguments["query"])
        tools = available.tools(ranking.rows[: ranking.matches])
        return [tool for tool in tools if client_run or not tool.definition.client_run]

    return (await client.in_thread(search))[: int(arguments.get("limit", DEFAULT_LIMIT))]


def result(found: list[Tool]) -> dict[str, Any]:
    skills = [
        {"name": one.name, "description": one.visible_description, "parameters": one.visible_parameters}
        for one in (tool.definition for tool in found)
    ]
    return {"skills": skills}
