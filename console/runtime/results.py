"""The rest of a call's result: its files, and the parts that were cut."""

from collections.abc import AsyncIterator
from typing import Annotated

from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from agents_app import pipeline
from agents_app.snapshot.refresh import snapshots
from console.runtime import bodies
from console.runtime.callers import Who
from console.runtime.operation import operation
from console.shared.downloads import download_headers
from skills_app.core.calls.paging import Page
from skills_app.core.calls.vocabulary import Caller

_PIECE_BYTES = 256 * 1024


class PageQuery(Who, kw_only=True):
    path: Annotated[str, Meta(description="A JSON Pointer to the part to read, such as `/rows`.")] = ""
    offset: Annotated[int, Meta(ge=0, description="How many items, characters or fields to skip.")] = 0


class ResultPage(Page):
    notes: Annotated[list[str], Meta(description="For the model: which parts of this page were cut in turn.")]


@operation("GET", "/runtime/v1/calls/{call_id}/result", "Calling")
async def read_result(request: Request, caller: Caller, query: PageQuery) -> ResultPage:
    """Read a page of a call's whole result.

    The notes of a call that is `truncated` name each part that was cut. Follow `next_offset` until it is null.
    """
    await snapshots.fresh_for(caller)
    page, notes = await pipeline.read_page(request.path_params["call_id"], caller, query.path, query.offset)
    return {**page, "notes": notes}


@operation("GET", "/runtime/v1/calls/{call_id}/files/{number:int}", "Calling", answer=bytes)
async def read_file(request: Request, caller: Caller, query: Who) -> Response:
    """Download one of a call's `files`.

    With a `user` or `conversation` other than the call's, the answer is 404.
    """
    await snapshots.fresh_for(caller)
    file = await pipeline.read_file(request.path_params["call_id"], request.path_params["number"], caller)
    bodies.hold(request.scope, caller.agent, len(file.content))
    headers = {**download_headers(file.name), "Content-Length": str(len(file.content))}
    return StreamingResponse(_pieces(file.content), headers=headers, media_type=file.type)


async def _pieces(content: bytes) -> AsyncIterator[bytes]:
    """Send a file piece by piece, at the client's pace. It then counts against its agent until it has been read."""
    for start in range(0, len(content), _PIECE_BYTES):
        yield content[start : start + _PIECE_BYTES]


routes = [read_result, read_file]
