"""What goes into the pipeline, and what comes out."""

from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta, Struct

from skills_app.core.calls.vocabulary import Caller, CallError, Channel, Status
from skills_app.core.errors import Error
from skills_app.core.values import jsontext


class CallRequest(Struct):
    caller: Caller
    skill: str
    arguments: Any = None
    """As the model sent them: JSON text, or a value that is already parsed."""
    id: str | None = None
    message: str = ""
    key: str | None = None
    """The Idempotency-Key."""
    channel: Channel = Channel.REST
    version: int | None = None
    """A version other than the caller's own. Only the playground chooses one."""
    traceparent: str = ""
    operator: str = ""
    """Who made the call, if it came from the playground."""

    @property
    def raw_arguments(self) -> str:
        return "" if self.arguments is None else jsontext.as_text(self.arguments)


class RuntimeCall(TypedDict):
    """A call as the runtime API sends it."""

    call_id: str
    id: Annotated[str | None, Meta(description="The model's id for the call.")]
    skill: str
    version: int | None
    status: Status
    result: Annotated[Any, Meta(description="The result as the model should see it.")]
    truncated: bool
    notes: Annotated[list[str], Meta(description="For the model.")]
    error: Error | None
    arguments: NotRequired[Annotated[dict[str, Any] | None, Meta(description="When `ready` or held: what is to run.")]]
    confirmation: NotRequired[
        Annotated[
            dict[str, Any] | None, Meta(description="When held: `message`, `confirm_by` and the `call_id` to confirm.")
        ]
    ]


class Answer(Struct):
    call_id: str
    id: str | None
    skill: str
    version: int | None = None
    status: Status = Status.RUNNING
    result: Any = None
    truncated: bool = False
    notes: list[str] = []
    error: CallError | None = None
    arguments: dict[str, Any] | None = None
    """When `ready`, what the client should run; when held, what will run."""
    confirmation: dict[str, Any] | None = None
    """When held: `message`, `confirm_by`, and the `call_id` to confirm, which in a workflow is the step's."""
    acted: list[str] = []
    """The actions that a workflow had already run when it stopped. Sending the call again would repeat them."""
    asks_again: bool = False
    """Whether this workflow is held for a second time. Its own id is already decided, so it gives the step's."""
    is_repeat: bool = False
    """Whether the request's Idempotency-Key had been used before, so that this is the earlier call's answer."""

    def body(self) -> RuntimeCall:
        body: RuntimeCall = {
            "call_id": self.call_id,
            "id": self.id,
            "skill": self.skill,
            "version": self.version,
            "status": self.status,
            "result": self.result,
            "truncated": self.truncated,
            "notes": self.notes,
            "error": self.error.body() if self.error else None,
        }
        if self.status is Status.READY:
            body["arguments"] = self.arguments
        elif self.status is Status.AWAITING_CONFIRMATION:
            body["arguments"], body["confirmation"] = self.arguments, self.confirmation
            if self.asks_again and self.confirmation:
                body["call_id"] = self.confirmation["call_id"]
        return body

    def content(self) -> str:
        """The text for the model: just the result, unless there is an error or a note to add."""
        if self.status is Status.OK and not self.notes:
            return jsontext.as_text(self.result)
        content: dict[str, Any] = {"status": self.status.value}
        if self.status is Status.OK:
            content |= {"result": self.result, "truncated": self.truncated}
        if self.error:
            content["error"] = self.error.body()
        return jsontext.dumps(content | {"notes": self.notes} if self.notes else content)

    def tool_message(self) -> dict[str, Any]:
        return {"role": "tool", "tool_call_id": self.id, "content": self.content()}
