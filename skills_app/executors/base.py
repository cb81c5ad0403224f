"""What the pipeline hands to an executor, and what it gets back."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from skills_app.core.call import Caller, CallError
from skills_app.core.definition import Definition
from skills_app.core.endpoint import Endpoint


class Job(Struct):
    call_id: str
    definition: Definition
    arguments: dict[str, Any]
    caller: Caller
    connections: Mapping[str, Endpoint]
    """The connections that the definition names, and no others."""
    bundle: str | None = None
    traceparent: str = ""


class Output(Struct):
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
