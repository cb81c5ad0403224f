"""What the pipeline hands to an executor, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from skills_app.core import jsontext
from skills_app.core.call import Caller, CallError
from skills_app.core.definition import Definition
from skills_app.core.endpoint import Endpoint, OAuth

__all__ = ["Endpoint", "Failure", "Job", "OAuth", "Output", "reported_failure"]


@dataclass(slots=True)
class Job:
    call_id: str
    definition: Definition
    arguments: dict[str, Any]
    caller: Caller
    connections: Mapping[str, Endpoint]
    """The connections that the definition names, and no others."""
    bundle: str | None = None
    traceparent: str = ""


@dataclass(slots=True)
class Output:
    value: Any
    raw: str | None = None
    """The answer as the downstream sent it, where that is not simply `value` as JSON."""


class Failure(Exception):
    def __init__(self, error: CallError, raw: str | None = None, uncertain: bool = False, fault: bool = True) -> None:
        """`uncertain` says that the work may have been done, which makes an action's outcome unknown.

        `fault` is false where a healthy system said no, as with a 404 or a failed `success` rule.
        """
        super().__init__(error.message)
        self.error = error
        self.raw = raw
        self.uncertain = uncertain
        self.fault = fault


def reported_failure(value: Any) -> Failure | None:
    """The failure that a Python or client result describes, if it has one of the two error shapes."""
    if not isinstance(value, dict):
        return None
    advice = value.get("action") or value.get("fallback_message")
    if value.get("status") == "error" and (value.get("code") or value.get("message")):
        code, message = value.get("code"), value.get("message")
    elif value.get("error") and advice:
        code, message = value["error"], value.get("message") or value["error"]
    else:
        return None
    error = CallError(
        str(code)[:100] if isinstance(code, str | int) and code != "" else "EXECUTOR_ERROR",
        _text(message or code),
        _text(advice or "Tell the user what went wrong. Do not repeat the same call."),
    )
    return Failure(error, jsontext.dumps(value), fault=False)


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else jsontext.dumps(value))[:2000]
