"""The spans of held calls that expired. No web worker ends such a call, so the sweeper sends its span."""

import os
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from agents_app.call_log.writing.records import State
from agents_app.pipeline import blocking, spans
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.values import CheckedCall, Place
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app import tracing
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Refusal


def send(expired: Sequence[UUID]) -> None:
    """This starts a pipeline in the sweeper's process, so it does nothing unless tracing is asked for."""
    if expired and tracing.exporter_names(os.environ):
        blocking.wait_for(_send(expired))


async def _send(expired: Sequence[UUID]) -> None:
    snapshot = await snapshots.fresh()
    for call_id in expired:
        with suppress(Refusal):  # The call has just been erased, or its version or secret key is gone.
            if (call := await _revived(snapshot, str(call_id))) and tracing.tracer:
                spans.record(tracing.tracer, call, State(call.id, Status.DECLINED.value))


async def _revived(snapshot: Snapshot, call_id: str) -> CheckedCall | None:
    """A step is revived with its workflow, so that its span is a child of the workflow's."""
    held = await stored.fetch(call_id)
    if held.sealed.waiting is None:
        return None
    workflow = await _revived(snapshot, held.row["parent"]) if held.row["parent"] else None
    return await held.revive(snapshot, Place(workflow, index=0, variables={}, duration_ms=0) if workflow else None)
