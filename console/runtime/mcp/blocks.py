"""Turns an answer into MCP content blocks: one for its text, and one for each file.

The kind of block depends on the protocol revision that the client speaks.
"""

from typing import Any
from urllib.parse import quote

from msgspec import structs

from agents_app.pipeline import Answer
from agents_app.pipeline.results.answers import ALSO_SAID
from skills_app.core.calls.files import TEXTS, File
from skills_app.core.values import jsontext, pieces

# Revisions are dates, so they compare as text.
_AUDIO_SINCE, _LINKS_SINCE = "2025-03-26", "2025-06-18"


def with_files(answer: Answer, revision: str) -> dict[str, Any]:
    """The result's `content`, and its `_meta` if the upstream sent one."""
    # Some files get no block. Older clients know no link block, and a text file would exceed the skill's limits if the
    # result was cut. Nothing is lost, since the result's text has the links, and as much text as the limits allow.
    left_out = ["meta"] + ["link"] * (revision < _LINKS_SINCE) + ["text"] * answer.truncated
    attached = [file for _, file in answer.files.items()]
    files = [file for file in attached if file.kind not in left_out]
    has_blocks = any(file.kind == "block" for file in attached)
    text = _text_beside(answer, [file.content.decode() for file in files if file.kind in TEXTS], has_blocks)
    content = [*([{"type": "text", "text": text}] if text else []), *(_block(file, revision) for file in files)]
    return {"content": content} | next((file.details for file in attached if file.kind == "meta"), {})


def _text_beside(answer: Answer, in_blocks: list[str], has_blocks: bool) -> str:
    """The answer's text, without the parts that have blocks of their own. The model would otherwise read them twice."""
    result = answer.result
    notes = [note for note in answer.notes if not (has_blocks and note.startswith(ALSO_SAID))]
    for text in reversed(in_blocks):
        if isinstance(result, str):
            before, found, after = result.rpartition(text) if text else ("", "", result)
            result = (before.removesuffix("\n") + after if before else after.removeprefix("\n")) if found else result
        elif result == jsontext.json_or_text(text):
            result = ""
    return structs.replace(answer, result=result, notes=notes, files={}).content()


def _block(file: File, revision: str) -> dict[str, Any]:
    if file.kind == "block":
        return file.details | {"type": "text", "text": file.content.decode()}
    if file.kind == "link":
        return file.details | {"type": "resource_link", "uri": file.uri}
    resource = {"uri": file.uri or f"agent-skills://files/{quote(file.name, safe='')}", "mimeType": file.type}
    if file.kind == "text":
        return file.details | {"type": "resource", "resource": resource | {"text": file.content.decode()}}
    data = pieces.to_base64(file.content)
    if file.kind == "image" or (file.kind == "audio" and revision >= _AUDIO_SINCE):
        return file.details | {"type": file.kind, "mimeType": file.type, "data": data}
    return file.details | {"type": "resource", "resource": resource | {"blob": data}}
