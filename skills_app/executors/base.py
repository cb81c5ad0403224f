"""What the pipeline hands to an executor, and what it gets back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from msgspec import Struct, field

from skills_app.core.calls.files import File
from skills_app.core.calls.trace_context import NO_TRACE, Trace
from skills_app.core.calls.user_tokens import Bearer
from skills_app.core.calls.vocabulary import Caller, CallError, Report, Status
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import Definition
from skills_app.core.statistics.tokens import Tokens
from skills_app.core.text import Text, shortened
from skills_app.offload.large_answers import Room

# An answer larger than this is read, masked and cut in a thread, so that other calls go on meanwhile.
LARGE_BYTES = 32 * 1024


class Topic(NamedTuple):
    """Names a memo: a small value about one caller that all web workers share for a while."""

    agent: str
    user: str
    about: tuple[str, ...]
    lifetime_s: float


UpdateMemo = Callable[[Topic, Callable[[Any], Any]], Awaitable[Any]]
"""Replaces a memo's value by a function of it, and returns the new value. A missing memo is None."""


class ServerOutput(NamedTuple):
    """The latest that one process of a stdio MCP server has printed, with secrets masked."""

    connection: str
    topic: Topic
    """Whose session the process serves."""
    output: str
    problem: Text | None
    """Why the process failed, if it did."""


async def _always_allowed() -> None:
    pass


class Hooks(NamedTuple):
    """What executors need from the store, which they cannot reach themselves."""

    update_memo: UpdateMemo | None = None
    """Lets workers share a session with a remote MCP server. Without it, each worker has sessions of its own."""
    keep_output: Callable[[ServerOutput], Awaitable[None]] | None = None
    wait_turn: Callable[[], Awaitable[None]] = _always_allowed
    """Waits until the connection's `rate_limit` allows a request. Calls do not use it: the pipeline limits those."""


NO_HOOKS = Hooks()


class Delivery(Struct):
    """Whether a job's request was sent. An action that times out is `unknown` if it was, and `failed` if not."""

    check_access: Callable[[], Awaitable[None]] = _always_allowed
    """Raises `Failure` if the call may no longer run."""
    waited: bool = False
    """Set if the job waited for a slot, a process, a token, a session or a retry. Access is then checked again."""
    sent: bool = False
    room: Room | None = None
    http_status: int | None = None
    """The status of the latest answer, if the system speaks HTTP."""

    async def begin(self) -> None:
        """An executor awaits this right before it sends the request, with no other wait in between."""
        if self.waited:
            await self.check_access()
            self.waited = False
        self.sent = True

    def did_not_run(self) -> None:
        """The system certainly did not act on the request. It may be sent again, once access has been checked again."""
        self.sent, self.waited = False, True


class Listener(Protocol):
    """Whoever follows a job while it runs."""

    without_tokens: Callable[[Any], Any]
    """Masks the OAuth tokens in a report or a question. `Executors` sets it, since nothing else knows those tokens."""

    def progress(self, report: Report) -> None: ...

    async def ask(self, forms: dict[str, Any]) -> dict[str, Any] | None:
        """The user's reply to each form, under its key. None if nobody can answer, or nobody did."""


class Job(Struct):
    call_id: str
    definition: Definition
    arguments: dict[str, Any]
    caller: Caller
    connections: Mapping[str, UnsealedConnection]
    """The connections that the definition names, and no others."""
    bundle: str | None = None
    trace: Trace = NO_TRACE
    delivery: Delivery = field(default_factory=Delivery)
    files: Mapping[str, File] = {}
    """The files from earlier results that the arguments name, by their ids."""
    bearers: Mapping[str, Bearer] = {}
    """The user's own token for each connection that acts as the user."""
    listener: Listener | None = None
    is_heavy: bool = False
    """Whether its request has used up its share of the event loop, as large arguments do."""
    url: str = ""
    """Where an HTTP system keeps the job, once it has accepted it. Running the job then polls that address."""


class Output(Struct):
    value: Any
    raw: str | None = None
    """The answer as the downstream sent it, where that is not simply `value` as JSON."""
    notes: list[str] = []
    """What the model should know besides the value, such as where the next page is."""
    files: list[File] = []
    remark: str = ""
    """Text that came beside a structured value."""
    size: int = 0
    """Roughly the bytes of the value."""
    tokens: Tokens | None = None


class Pending(Exception):
    """An HTTP system is still working on the job. The pipeline waits, and runs it again with this `url`."""

    def __init__(self, url: str, wait_s: float, report: Report | None = None) -> None:
        self.url, self.wait_s, self.report = url, wait_s, report


class Failure(Exception):
    files: Sequence[File] = ()
    """What came with the error, such as a screenshot."""
    tokens: Tokens | None = None
    """The tokens that a model used, if it answered but its answer was unusable."""

    def __init__(
        self,
        error: CallError,
        raw: str | None = None,
        uncertain: bool = False,
        fault: bool = True,
        status: Status = Status.FAILED,
    ) -> None:
        """`uncertain` says that the work may have been done, which makes an action's outcome unknown.

        `fault` is false if the downstream works but refused the request, as with a 404 or a failed `success` rule.
        `status` is `needs_input` or `rejected` where the work was refused before it began.
        """
        super().__init__(error.message)
        self.error = error
        self.raw = raw
        self.uncertain = uncertain
        self.fault = fault
        self.status = status

    @property
    def summary(self) -> str:
        """The message, cut to what a page can show. A call's failure is cut by the pipeline instead."""
        return shortened(self.error.message, 1000)
