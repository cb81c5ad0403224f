"""The refusals that both APIs give."""

from skills_app.core.errors import Refusal, TooLarge
from skills_app.core.text import Text

MAX_BODY_BYTES = 8 * 1024 * 1024


class WrongMethod(Refusal):
    status = 405
    code = "METHOD_NOT_ALLOWED"
    action = "Use a method from the Allow header."


class Crash(Refusal):
    status = 500
    code = "INTERNAL_ERROR"
    action = "The server's log has the cause."

    def __init__(self) -> None:
        super().__init__("The server failed.")


def too_large(limit: int = MAX_BODY_BYTES) -> TooLarge:
    return TooLarge(Text("A request's body is at most {limit} MB.", limit=limit >> 20))
