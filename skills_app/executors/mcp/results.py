"""Turns a tool's content blocks into a result: its value, its files, and any text beside structured content."""

import base64
import re
from typing import Any
from urllib.parse import unquote

from mcp_types import CallToolResult, ContentBlock

from skills_app.core.calls.files import File, new_file
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values import jsontext
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, Output

# These keys of `_meta` describe the server's link to us and not the result. Some servers send them every time.
_PROTOCOL_META = re.compile(r"\w+\.(modelcontextprotocol|mcp)[./]|_?fastmcp$")
_KEPT_DETAILS = {"annotations", "meta", "title", "description", "size", "icons"}


def is_large(result: CallToolResult) -> bool:
    """Whether reading it may take long enough to need a thread."""
    return sum(len(block.text) if block.type == "text" else LARGE_BYTES + 1 for block in result.content) > LARGE_BYTES


def output_of(result: CallToolResult, connection: UnsealedConnection) -> Output:
    texts = [text for block in result.content if (text := _text_in(block)) is not None]
    keep_blocks = not result.is_error and _merging_loses_something(result.content)
    try:
        files = [_file_in(block) for block in result.content if keep_blocks or block.type != "text"]
    except ValueError:
        raise failures.unreadable(connection, "a file in it is not base64", "\n".join(texts)) from None
    described = [file.described() for file in files]
    if meta := {key: value for key, value in (result.meta or {}).items() if not _PROTOCOL_META.match(key)}:
        files.append(new_file(b"", kind="meta", details={"_meta": meta}))
    text, structured = "\n".join(texts), result.structured_content
    if result.is_error:
        said = [text] if structured is None else [*_added_texts(texts, structured), jsontext.dumps(structured)]
        failure = failures.reported(connection, detail := "\n".join(said), detail)
        failure.files = files
        raise failure
    if structured is not None:
        remark = "\n".join(_added_texts(texts, structured))
        raw = f"{jsontext.dumps(structured)}\n\n{remark}" if remark else None
        size = len(raw or text or jsontext.encode(structured))
        return Output(structured, raw, files=files, remark=remark, size=size)
    if described and not texts:
        return Output(described[0] if len(described) == 1 else {"files": described}, files=files)
    return Output(jsontext.json_or_text(text), text, files=files, size=len(text))


def _merging_loses_something(blocks: list[ContentBlock]) -> bool:
    """Whether a text block has more than text, or follows another kind of block, as a picture's caption does."""
    texts = [block for block in blocks if block.type == "text"]
    return any(block.annotations or block.meta for block in texts) or blocks[: len(texts)] != texts


def _added_texts(texts: list[str], structured: Any) -> list[str]:
    """The texts that add something to the structured content. The specification asks servers to repeat it as text."""
    # Servers wrap a value that is not an object in a single field, and send each item of a list as a block of its own.
    inner = next(iter(structured.values())) if isinstance(structured, dict) and len(structured) == 1 else structured
    values = [jsontext.any_json_or_text(text) for text in texts]
    if isinstance(inner, list) and inner in (texts, values):
        return []
    return [
        text
        for text, value in zip(texts, values, strict=True)
        if text and text != inner and value not in (structured, inner)
    ]


def _text_in(block: ContentBlock) -> str | None:
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}" + (f" ({block.description})" if block.description else "")
    return getattr(block.resource if block.type == "resource" else block, "text", None)


def _file_in(block: ContentBlock) -> File:
    if block.type == "resource_link":
        details = block.model_dump(
            mode="json", by_alias=True, exclude_none=True, include={*_KEPT_DETAILS, "name", "mime_type"}
        )
        return new_file(b"", block.mime_type or "", block.name, "link", uri=block.uri, details=details)
    details = block.model_dump(mode="json", by_alias=True, exclude_none=True, include=_KEPT_DETAILS)
    if block.type == "text":
        return new_file(block.text.encode(errors="replace"), "text/plain", "", "block", details=details)
    if block.type != "resource":
        return new_file(_decoded(block.data), block.mime_type, "", block.type, details=details)
    resource = block.resource
    name, media_type = unquote(resource.uri.partition("?")[0].rpartition("/")[2]), resource.mime_type or ""
    if (text := getattr(resource, "text", None)) is not None:
        return new_file(text.encode(errors="replace"), media_type, name, "text", uri=resource.uri, details=details)
    content = _decoded(getattr(resource, "blob", ""))
    return new_file(content, media_type, name, "binary", uri=resource.uri, details=details)


def _decoded(text: str) -> bytes:
    # Some servers send a data URL, or leave out the padding.
    return base64.urlsafe_b64decode(text.rpartition(",")[2] + "==")
