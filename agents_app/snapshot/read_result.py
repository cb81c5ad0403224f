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
            # The pipeline reads the page itself, and never uses this executor. Any type but `client` would do.
            "executor": {"type": "instructions"},
            "max_chars": 1_000_000,  # Never cut a page. It is already within the limit of the call that it is from.
        }
    )
)


def offered_with(snapshot: Snapshot, agent: str, tools: list[Tool]) -> list[Tool]:
    """The list with `read_result` added, if the agent has ever had a result cut. Any agent may call it regardless."""
    if agent not in snapshot.result_readers or not tools or TOOL.name in snapshot.skills:
        return tools
    return tools if len(tools) == MAX_TOOLS else [*tools, TOOL]  # One more would make a provider refuse the list.
