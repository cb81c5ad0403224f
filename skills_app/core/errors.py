"""Why a request was refused. Services raise these; pages and both APIs render them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NotRequired, Self, TypedDict

from msgspec import Meta

from skills_app.core.text import Text


class Error(TypedDict):
    """Why a request was refused, or why a call did not succeed."""

    code: str
    message: str
    action: Annotated[str, Meta(description="What to do about it.")]
    fields: NotRequired[Annotated[Any, Meta(description="Messages by field; in a call, the fields at fault.")]]
    url: NotRequired[Annotated[str, Meta(description="In a call, a page that the user must open first.")]]
    retry_after: NotRequired[Annotated[int, Meta(description="In a call to a busy system, the seconds to wait.")]]


class Refusal(Exception):
    status: ClassVar[int] = 400
    code = "INVALID"
    action: str = Text("Correct the request and send it again.")

    def __init__(
        self,
        message: str,
        action: str = "",
        *,
        fields: Mapping[str, Sequence[str]] | None = None,
        code: str = "",
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.action = action or self.action
        self.code = code or self.code
        self.fields = {name: list(messages) for name, messages in (fields or {}).items()}
        self.retry_after = retry_after

    @classmethod
    def about(cls, field: str, message: str) -> Self:
        """A refusal with one cause, shown beside one field."""
        return cls(message, fields={field: [message]})

    def body(self) -> dict[str, Any]:
        error: Error = {"code": self.code, "message": self.message, "action": self.action}
        if self.fields:
            error["fields"] = self.fields
        return {"error": error}

    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after)} if self.retry_after else {}


class Invalid(Refusal):
    @classmethod
    def by_field(cls, fields: Mapping[str, Sequence[str]]) -> Self:
        """A refusal whose message names the first few faults, for readers who see nothing else."""
        causes = [f"{name}: {message}" for name, messages in fields.items() for message in messages]
        return cls(Text("Not valid. {causes}", causes=" ".join(causes[:5])), fields=fields)


class Unauthorized(Refusal):
    status = 401
    code = "UNAUTHORIZED"
    action = Text("Send a valid key in the Authorization header, after the word Bearer.")

    def headers(self) -> dict[str, str]:
        return {"WWW-Authenticate": "Bearer"}


class Forbidden(Refusal):
    status = 403
    code = "FORBIDDEN"
    action = Text("Ask an admin for access.")


class NotFound(Refusal):
    status = 404
    code = "NOT_FOUND"
    action = Text("Check the name or id.")


class Conflict(Refusal):
    status = 409
    code = "CONFLICT"
    action = Text("Look at the present state, then try again.")


class TooLarge(Refusal):
    status = 413
    code = "TOO_LARGE"
    action = Text("Send less at once.")


class KeyReused(Refusal):
    status = 422
    code = "IDEMPOTENCY_KEY_REUSED"
    action = Text("Use a new Idempotency-Key for each different call.")


class RateLimited(Refusal):
    status = 429
    code = "RATE_LIMITED"
    action = Text("Try again after the time in Retry-After.")


class Unavailable(Refusal):
    status = 503
    code = "UNAVAILABLE"
    action = Text("Try again after the time in Retry-After.")

    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after or 1)}
