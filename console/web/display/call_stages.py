"""The context for showing a call's three stages: what the model sent, the precheck, and the result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from console.shared.calls_json import listed, parsed

if TYPE_CHECKING:
    from agents_app.models import Call


def stages(row: Call) -> dict[str, Any]:
    call = listed(row) | {"raw_result": row.raw_result}
    raw_result = parsed(row.raw_result)
    reshaped = row.raw_result is not None and raw_result != call["result"]
    return {"call": call, "sent": parsed(row.raw_arguments), "raw_result": raw_result, "reshaped": reshaped}
