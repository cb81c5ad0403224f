"""Server-sent events."""

import threading
from collections.abc import AsyncIterator

from starlette.responses import StreamingResponse

closing = threading.Event()
"""Set when the worker begins to stop. The worker waits for every open request, so endless streams must end then."""


def event_stream(events: AsyncIterator[bytes]) -> StreamingResponse:
    # Without the last header, nginx holds events back until its buffer is full.
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type="text/event-stream", headers=headers)
