"""The failures that all executors share.

They quote a downstream system in full. The pipeline cuts the text later, after it has masked it.
"""

import re
from dataclasses import replace
from typing import Any

from skills_app.core.calls.vocabulary import CallError
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.masking.echoes import KnownValues, Search
from skills_app.core.masking.masker import Masker
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors.base import Failure

# Enough for a file of 10 MB, which base64 makes a third longer.
MAX_ANSWER_BYTES = 16 * 1024 * 1024
# Viewers see a call's error code but not its message. So only a short word is accepted as a code, and never a sentence
# that might quote an end user.
_CODE = re.compile(r"[\w.:/-]{1,100}", re.ASCII)

TELL_USER = Text("Tell the user what went wrong. Do not repeat the same call.")
TRY_LATER = Text("Tell the user that the system is unavailable, and to try again later.")
CHECK_ARGUMENTS = Text("Check the arguments against this message, or ask the user for the right values.")
NARROW = Text("Narrow the query and call again.")
_TELL_OPERATOR = Text("Do not retry. Tell the user that an operator must check the connection's credentials.")
_NO_RIGHT = Text("Do not retry. Tell the user that their account there may not do this.")
NOT_CHECKED = CallError("EXECUTOR_ERROR", "The database could not be reached, so the call was not sent.", TRY_LATER)


class Busy(Failure):
    """The system said when to come back. The pipeline waits that long, and sends the request again if that is safe."""

    def __init__(self, error: CallError, raw: str | None, wait_s: int, did_not_run: bool) -> None:
        super().__init__(come_back(error, wait_s), raw)
        self.wait_s = wait_s
        self.did_not_run = did_not_run


class Transient(Failure):
    """A failure that may pass. A query is retried once after it, and an action never."""


class TokenRefused(Failure):
    """The system answered 401 to a user's own token."""


def downstream(message: str, action: str = TELL_USER, raw: str | None = None, uncertain: bool = False) -> Failure:
    return Failure(CallError("DOWNSTREAM_ERROR", message, action), raw, uncertain)


def executor(message: str, raw: str | None = None, uncertain: bool = False) -> Failure:
    return Failure(CallError("EXECUTOR_ERROR", message, TELL_USER), raw, uncertain)


def unreachable(connection: UnsealedConnection, cause: object) -> Transient:
    """Nothing was sent. The cause may name internal hosts, so it goes to the log and not to the model."""
    message = Text("Could not connect to {connection}.", connection=connection.name)
    return Transient(CallError("DOWNSTREAM_ERROR", message, TRY_LATER), str(cause))


def interrupted(connection: UnsealedConnection, cause: object) -> Transient:
    message = Text("The connection to {connection} broke before it answered.", connection=connection.name)
    return Transient(CallError("DOWNSTREAM_ERROR", message, TRY_LATER), str(cause), uncertain=True)


def too_large(connection: UnsealedConnection) -> Failure:
    message = Text(
        "{connection} answered with more than {limit} MB.", connection=connection.name, limit=MAX_ANSWER_BYTES >> 20
    )
    return downstream(message, NARROW, uncertain=True)


def come_back(error: CallError, wait_s: int) -> CallError:
    action = Text("Tell the user that the system is busy. Call again in {seconds} s, and not sooner.", seconds=wait_s)
    return replace(error, action=action, retry_after=wait_s)


def bad_status(
    connection: UnsealedConnection, status: int, detail: str = "", raw: str | None = None, wait_s: int | None = None
) -> Failure:
    """`wait_s` is the answer's `Retry-After`."""
    facts = {"connection": connection.name, "status": status}
    message = Text("{connection} answered HTTP {status}.", **facts)
    if detail:
        message = Text("{connection} answered HTTP {status}. {detail}", detail=quoted(detail, connection), **facts)
    error = CallError("DOWNSTREAM_ERROR", message, _advice(status))
    if status == 401 and connection.auth != "shared":
        return TokenRefused(error, raw, fault=False)
    if status == 403 and connection.auth != "shared":
        error = replace(error, action=_NO_RIGHT)
    if wait_s and status in (429, 503):
        # Some proxies answer 503 when the system behind them breaks off, so only a 429 proves that nothing ran.
        return Busy(error, raw, wait_s, did_not_run=status == 429)
    transient = status in (502, 503, 504) or (status == 401 and connection.oauth is not None)
    # A gateway says 502 or 504 without knowing what the system behind it did.
    uncertain = status in (502, 504)
    return (Transient if transient else Failure)(error, raw, uncertain, fault=status == 429 or status >= 500)


def reported(connection: UnsealedConnection, detail: str, raw: str, uncertain: bool = False) -> Failure:
    """An error that the downstream reported inside a successful HTTP answer."""
    message = Text(
        "{connection} reported an error: {detail}", connection=connection.name, detail=quoted(detail, connection)
    )
    return Failure(CallError("DOWNSTREAM_ERROR", message, CHECK_ARGUMENTS), raw, uncertain, fault=uncertain)


def reported_failure(value: Any) -> Failure | None:
    """The failure that a Python or client result describes, if it has one of the two error shapes.

    With `"uncertain": true` it says that the work may have been done all the same.
    """
    if not isinstance(value, dict):
        return None
    advice = value.get("action") or value.get("fallback_message")
    if value.get("status") == "error" and (value.get("code") or value.get("message")):
        code, message = value.get("code"), value.get("message")
    elif value.get("error") and advice:
        code, message = value["error"], value.get("message")
    else:
        return None
    said = [jsontext.as_text(part) for part in (code, message) if part not in (None, "")]
    is_code = isinstance(code, str | int) and _CODE.fullmatch(str(code))
    error = CallError(
        str(code) if is_code else "EXECUTOR_ERROR",
        said[-1] if is_code else ": ".join(said),
        jsontext.as_text(advice or TELL_USER),
    )
    return Failure(error, jsontext.dumps(value), uncertain=value.get("uncertain") is True, fault=False)


def unreadable(connection: UnsealedConnection, cause: object, raw: str | None = None) -> Failure:
    message = Text(
        "The answer of {connection} cannot be read: {cause}",
        connection=connection.name,
        cause=quoted(str(cause), connection),
    )
    return downstream(message, raw=raw, uncertain=True)


def quoted(detail: str, *connections: UnsealedConnection) -> str:
    """What a downstream system said, without the secrets that we sent it."""
    masked: str = Masker((), [secret for connection in connections for secret in connection.secrets]).for_model(detail)
    short = KnownValues(secret for connection in connections for secret in connection.short_secrets)
    return (Search(short).hide(masked) if short.values else masked).strip()


def _advice(status: int) -> str:
    if status in (401, 403, 407):
        return _TELL_OPERATOR
    return TRY_LATER if status == 429 or status >= 500 else CHECK_ARGUMENTS
