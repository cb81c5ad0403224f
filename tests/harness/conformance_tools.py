"""The tools that the conformance scenarios call by name. Each function here becomes an upstream's tool, and a skill."""

import asyncio

from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INTERNAL_ERROR,
    AudioContent,
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    InputRequiredResult,
    TextContent,
    TextResourceContents,
)

from tests.harness.media import PNG, WAV, in_base64

TOOLS = {}
"""Maps each tool's name to its function, and to any further fields of its skill."""


def tool(name, **skill):
    def add(function):
        TOOLS[name] = function, skill
        return function

    return add


def _resource(media_type, text):
    return EmbeddedResource(resource=TextResourceContents(uri="test://notes/1", mime_type=media_type, text=text))


@tool("test_simple_text")
def simple_text():
    return "The shop is open."


@tool("test_error_handling")
def error():
    return CallToolResult(content=[TextContent(text="The shop is closed.")], is_error=True)


@tool("test_image_content")
def image():
    return ImageContent(data=in_base64(PNG), mime_type="image/png")


@tool("test_audio_content")
def audio():
    return AudioContent(data=in_base64(WAV), mime_type="audio/wav")


@tool("test_embedded_resource")
def embedded_resource():
    return _resource("text/plain", "Deliveries come on Mondays.")


@tool("test_multiple_content_types")
def mixed_content():
    return [TextContent(text="Sales by month"), image(), _resource("application/json", '{"may": 12}')]


@tool(
    "json_schema_2020_12_tool",
    parameters={
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": {"type": "string"}}}},
        "properties": {
            "address": {"$ref": "#/$defs/address"},
            "phone": {"type": "string"},
            "email": {"type": "string"},
            "urgent": {"type": "boolean"},
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["urgent"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
)
def rich_schema():
    return "Noted."


LONG = {"timeout_s": 3600}


def taking(**types):
    return {"type": "object", "properties": {name: {"type": kind} for name, kind in types.items()}}


def asking(context, **questions):
    """Return the user's replies if they have come, and otherwise a result that asks the questions."""
    if replies := context.input_responses:
        return " ".join(f"{key}: {reply.action} {reply.content}" for key, reply in replies.items())
    forms = {key: {"message": text, "requestedSchema": taking(name="string")} for key, text in questions.items()}
    requests = {key: {"method": "elicitation/create", "params": form} for key, form in forms.items()}
    return InputRequiredResult.model_validate({"inputRequests": requests})


@tool("test_tool_with_progress")
async def with_progress(context: Context):
    for done in (0, 50, 100):
        await context.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Counted."


@tool("test_elicitation", parameters=taking(message="string"))
def elicitation(message: str, context: Context) -> str | InputRequiredResult:
    return asking(context, user=message)


@tool("test_tool_with_task")
@tool("test_input_required_result_elicitation")
def ask_name(context: Context) -> str | InputRequiredResult:
    return asking(context, user_name="What is your name?")


@tool("greet", parameters=taking(name="string"))
def greet(name: str):
    return f"Hello, {name}!"


@tool("slow_compute", parameters=taking(seconds="number", label="string"), **LONG)
async def slow_compute(seconds: float, label: str = ""):
    await asyncio.sleep(seconds)
    return f"Computed {label}."


tool("failing_job", **LONG)(error)


@tool("protocol_error_job", **LONG)
def protocol_error():
    raise MCPError(INTERNAL_ERROR, "The till is broken.")


@tool("confirm_delete", parameters=taking(filename="string"), **LONG)
def confirm_delete(filename: str, context: Context) -> str | InputRequiredResult:
    return asking(context, sure=f"Delete {filename}?")


@tool("multi_input", **LONG)
def multi_input(context: Context) -> str | InputRequiredResult:
    return asking(context, first="Who buys?", second="Who pays?")
