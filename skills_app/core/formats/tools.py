"""Wraps a skill's name, description and parameters in the structure that each provider expects."""

from collections.abc import Callable, Iterable
from typing import Any

from skills_app.core.definition.fields import Definition
from skills_app.core.formats.parameters import parameters_of
from skills_app.core.schema.references import with_plain_references
from skills_app.core.schema.walk import Schema, rewrite, without
from skills_app.core.text import shortened

OPENAI_DESCRIPTION_LIMIT = 1024
_PROMPT_LINE_LIMIT = 200
_INSTRUCTION = (
    "You can act through the tools listed below. When a request needs one, call it; never make "
    "up its result. If you are unsure which tool fits, or lack a value that it needs, ask the user."
)


def render_tool(definition: Definition, format: str) -> Any:
    """One entry of a provider's `tools`, or for `prompt` one line of the manifest."""
    return _RENDERERS[format](definition)


def prompt_text(lines: Iterable[str]) -> str:
    listed = "\n".join(lines)
    return f"{_INSTRUCTION}\n\n{listed}\n" if listed else ""


def _function(definition: Definition) -> Schema:
    parameters = parameters_of(definition)
    # If the description is too long, shorten the author's text and keep the sentence about required skills.
    added = definition.visible_description.removeprefix(definition.description)
    words = shortened(definition.description, OPENAI_DESCRIPTION_LIMIT - len(added)) + added
    function = {"name": definition.name, "description": shortened(words, OPENAI_DESCRIPTION_LIMIT)}
    if definition.strict and parameters.strict:
        return {**function, "parameters": parameters.strict[0], "strict": True}
    return {**function, "parameters": parameters.openai}


def _openai(definition: Definition) -> Schema:
    return {"type": "function", "function": _function(definition)}


def _responses(definition: Definition) -> Schema:
    function = _function(definition)
    # Always send `strict`. Without it, this API turns strict mode on wherever it can.
    return {"type": "function", **function, "strict": function.get("strict", False)}


def _anthropic(definition: Definition) -> Schema:
    return {**_named(definition), "input_schema": parameters_of(definition).anthropic}


def _gemini(definition: Definition) -> Schema:
    schema, _ = parameters_of(definition).gemini
    return {**_named(definition), **({"parameters": schema} if schema.get("properties") else {})}


def _mcp(definition: Definition) -> Schema:
    # `x-mcp-header` asks a client to repeat an argument in a header. That concerns only our own call to the upstream.
    schema = rewrite(parameters_of(definition).schema, lambda node: without(node, "x-mcp-header"))
    hints = definition.executor.hints if definition.executor.type == "mcp" else {}
    tool = {
        **_named(definition),
        "title": definition.title,
        "inputSchema": {**schema, "type": "object"},
        "annotations": {**hints, "readOnlyHint": definition.kind != "action"},
    }
    returns = definition.returns
    # Clients refuse a result that does not match `outputSchema`. One whose fields were picked or relabelled would not.
    reshaped = definition.output_fields or definition.output_labels
    # An outline, as an OpenAPI import makes, is no promise: real answers stray from their documents.
    if returns and returns.get("type") == "object" and not reshaped and not returns.get("x-outline"):
        tool["outputSchema"] = with_plain_references(returns)
    return tool


def _prompt(definition: Definition) -> str:
    summary = shortened(" ".join(definition.description.split()), _PROMPT_LINE_LIMIT)
    added = definition.visible_description.removeprefix(definition.description)
    tags = f"[{', '.join(definition.tags)}]" if definition.tags else ""
    return " ".join(f"- {definition.name}: {summary} {added} {tags}".split())


def _named(definition: Definition) -> Schema:
    return {"name": definition.name, "description": definition.visible_description}


_RENDERERS: dict[str, Callable[[Definition], Any]] = {
    "openai": _openai,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "mcp": _mcp,
    "prompt": _prompt,
}
FORMATS = tuple(_RENDERERS)
