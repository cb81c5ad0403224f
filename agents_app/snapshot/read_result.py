"""The built-in tool `read_result`, with which a model pages through a result that was cut, and who is offered it."""

from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.connections.llm import MAX_TOOLS
from skills_app.core.definition.fields import Definition

TOOL = Tool(
    Definition.model_validate(
        {
            "name": "read_result",
            "description": "Read more of an earlier result that was cut. Use it only when a note on that result says "
            "so, with the values that the note gives. It runs nothing again.",
            "parameters": {
                "type": "object",
                "properties": {
                    "call_id": {"type": "string", "description": "The call whose result was cut."},
                    "path": {"type": "string", "description": "The part to read, such as /rows."},
                    "offset": {"type": "integer", "minimum": 0, "description": "From the note, or `next_offset`."},
                },
                "required": ["call_id"],
            },
            "executor": {"type": "instructions"},  # Never used: the pipeline reads the page. It must not be `client`.
            "max_chars": 1_000_000,  # A page already has the size of its own call's results.
        }
    )
)


def offered_with(snapshot: Snapshot, agent: str, tools: list[Tool]) -> list[Tool]:
    """The list with `read_result` at its end, once the agent has had a result cut. Any agent may call it unlisted."""
    if agent not in snapshot.result_readers or not tools or TOOL.name in snapshot.skills:
        return tools
    return tools if len(tools) == MAX_TOOLS else [*tools, TOOL]  # One more would make a provider refuse the list.
