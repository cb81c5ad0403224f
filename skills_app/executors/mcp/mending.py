"""Repairs a tool's result before the SDK validates it, since the SDK refuses a whole result for one small mistake."""

from contextlib import suppress
from typing import Any

from mcp_types import ContentBlock
from pydantic import TypeAdapter, ValidationError

from skills_app.core.schema.walk import without
from skills_app.core.values import jsontext

_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)


def mended(result: dict[str, Any]) -> dict[str, Any]:
    if "content" not in result and "structuredContent" not in result:
        return result
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    return _without_nulls(result) | {"content": [_block(block) for block in blocks]}


def _block(written: Any) -> dict[str, Any]:
    """What cannot be made a valid block is passed on as text."""
    if isinstance(written, dict) and "type" in written:
        block = _without_nulls(written)
        if block["type"] in ("image", "audio"):
            block.setdefault("mimeType", "")  # The file's first bytes will tell.
        elif block["type"] == "text":
            block["text"] = jsontext.as_text(block.get("text", ""))
            if len(block) == 2:
                return block  # The usual block needs no check.
        for attempt in (block, without(block, "annotations")):
            with suppress(ValidationError):
                _BLOCK.validate_python(attempt, by_name=False)
                return attempt
    return {"type": "text", "text": jsontext.as_text(written)}


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """Servers in Go and Java write null for what is not set."""
    return {name: value for name, value in fields.items() if value is not None}
