"""What the templates of a call's three stages need, in the call log and in the playground."""

from typing import Any

from agents_app.models import Call
from console.shared.calls_json import logged, parsed


def stages(row: Call, sees_payloads: bool) -> dict[str, Any]:
    call = logged(row, sees_payloads)
    raw_result = parsed(call["raw_result"])
    reshaped = call["raw_result"] is not None and raw_result != call["result"]
    return {"call": call, "sent": parsed(call["raw_arguments"]), "raw_result": raw_result, "reshaped": reshaped}
