"""The tools that the conformance scenarios call by name. Each function here becomes an upstream's tool, and a skill."""

from mcp_types import AudioContent, CallToolResult, EmbeddedResource, ImageContent, TextContent, TextResourceContents

from tests.harness.media import PNG, WAV, in_base64

TOOLS = {}
"""By name, each function and the further fields of its skill."""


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
