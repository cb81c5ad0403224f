"""What the templates of a call's three stages need, in the call log and in the playground."""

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
