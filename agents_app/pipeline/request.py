"""What goes into the pipeline, and what comes out."""

from collections.abc import Container
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NotRequired, TypedDict

from msgspec import Meta, Struct

from skills_app.core.calls.files import DOWNLOADS, File
from skills_app.core.calls.paging import Whole
from skills_app.core.calls.trace_context import NO_TRACE, Trace
from skills_app.core.calls.vocabulary import Caller, CallError, Channel, Report, Status
from skills_app.core.errors import Error
from skills_app.core.values import jsontext, pieces

if TYPE_CHECKING:
    from agents_app.pipeline.long_calls.watchers import Watcher

_IN_BACKGROUND = "The call goes on in the background. Do not send it again. Tell the user that it has begun."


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
    trace: Trace = NO_TRACE
    operator: str = ""
    """Who made the call, if it came from the playground."""
    watcher: "Watcher | None" = None
    mcp_version: str = ""

    @property
    def raw_arguments(self) -> str:
        return "" if self.arguments is None else jsontext.as_text(self.arguments)


class RuntimeFile(TypedDict):
    type: Annotated[str, Meta(description="Its media type.")]
    name: str
    bytes: Annotated[int, Meta(description="Its size.")]
    id: Annotated[str, Meta(description="As an argument of a skill that uploads files, it stands for this one.")]
    url: Annotated[str, Meta(description="The agent's key opens it.")]


class RuntimeProgress(TypedDict):
    done: Annotated[float | None, Meta(description="Null until the skill reports a number.")]
    total: float | None
    message: str


class Image(NamedTuple):
    """A file that a model can look at."""

    number: int
    type: str
    data: str
    """In base64."""

    @property
    def url(self) -> str:
        return f"data:{self.type};base64,{self.data}"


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
    files: NotRequired[Annotated[list[RuntimeFile], Meta(description="Its images and other files, if it has any.")]]
    progress: NotRequired[Annotated[RuntimeProgress, Meta(description="While it goes on in the background.")]]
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
    """Whether this workflow is held for a second time. `body` then gives the step's id, which is the one to decide."""
    is_repeat: bool = False
    """Whether the request's Idempotency-Key had been used before, so that this is the earlier call's answer."""
    files: dict[int, File] = {}
    """The result's files, by the numbers in their URLs."""
    whole: Whole | None = None
    """The uncut result, which is to be stored for `read_result`. It is set only on a new answer that was cut."""
    progress: Report | None = None
    """Set for as long as the call goes on in the background."""
    questions: dict[str, Any] = {}
    """The forms that the running skill wants its user to fill in, by their ids."""

    def goes_on(self, progress: Report) -> "Answer":
        self.progress, self.notes = progress, [*self.notes, _IN_BACKGROUND]
        return self

    def body(self, origin: str = "") -> RuntimeCall:
        """`origin` is the server's address, with which the URLs of files begin."""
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
        if self.files and (listed := self._listed_files(origin)):
            body["files"] = listed
        if report := self.progress:
            body["progress"] = {"done": report.done, "total": report.total, "message": report.message}
        if self.status is Status.READY:
            body["arguments"] = self.arguments
        elif self.status is Status.AWAITING_CONFIRMATION:
            body["arguments"], body["confirmation"] = self.arguments, self.confirmation
            if self.asks_again and self.confirmation:
                body["call_id"] = self.confirmation["call_id"]
        return body

    def _listed_files(self, origin: str, but: Container[int] = ()) -> list[RuntimeFile]:
        address = f"{origin}/runtime/v1/calls/{self.call_id}/files"
        return [
            {"type": file.type, "name": file.name, "bytes": file.size, "id": file.id, "url": f"{address}/{number}"}
            for number, file in self.files.items()
            if file.kind in DOWNLOADS and number not in but
        ]

    def images(self) -> list[Image]:
        readable = ((number, file.image_type, file.content) for number, file in self.files.items())
        return [Image(number, kind, pieces.to_base64(content)) for number, kind, content in readable if kind]

    def content(self, shown: Container[int] = ()) -> str:
        """Return the text for the model. It is just the result, unless the call also has an error, a note or a file.

        `shown` has the numbers of the files that the model gets separately. The text does not list those.
        """
        files = self.files and self._listed_files("", shown)
        if self.status is Status.OK and not self.notes and not files:
            return jsontext.as_text(self.result)
        content: dict[str, Any] = {"status": self.status.value}
        if self.status is Status.OK:
            content |= {"result": self.result, "truncated": self.truncated}
        if self.error:
            content["error"] = self.error.body()
        if self.progress:
            content["call_id"] = self.call_id
        if self.progress and self.progress != Report():
            content["progress"] = self.body()["progress"]
        if files:
            content["files"] = [{name: fact for name, fact in file.items() if name != "url"} for file in files]
        return jsontext.dumps(content | {"notes": self.notes} if self.notes else content)

    def tool_message(self) -> dict[str, Any]:
        return {"role": "tool", "tool_call_id": self.id, "content": self.content()}
