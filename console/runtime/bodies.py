"""Reads a request's JSON body. A large one is parsed in a thread, and counts against its agent until it is answered.

A file that an agent downloads counts in the same way.
"""

from collections import Counter
from typing import Any

from starlette.requests import Request
from starlette.types import Scope

from console.runtime.http import header
from console.shared.refusals import MAX_BODY_BYTES, too_large
from skills_app.core.errors import Invalid, RateLimited, TooLarge
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.offload import threads

LARGE_BYTES = 64 * 1024
MAX_FIELDS = 1000
MAX_BYTES_AT_ONCE = 64 * 1024 * 1024

_held: Counter[str] = Counter()
"""For each agent, the bytes of its large bodies that this worker has not answered yet."""


async def read_json(request: Request, agent: str) -> dict[str, Any]:
    declared = header(request, b"content-length")
    if declared.isdigit() and int(declared) > MAX_BODY_BYTES:
        raise too_large()
    body = bytearray()
    while (message := await request.receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise too_large()
        if len(body) > LARGE_BYTES:
            hold(request.scope, agent, len(body))
        if not message.get("more_body"):
            return await threads.in_thread(agent, _parse, body) if is_large(request) else _parse(body)
    raise Invalid(Text("The body was cut off."))


def is_large(request: Request) -> bool:
    return "held_body" in request.scope


def release(scope: Scope) -> None:
    if "held_body" in scope:
        agent, size = scope.pop("held_body")
        _held[agent] -= size


def hold(scope: Scope, agent: str, size: int) -> None:
    release(scope)
    if _held[agent] + size > MAX_BYTES_AT_ONCE:
        message = Text("An agent may have {limit} MB of requests in progress at once.", limit=MAX_BYTES_AT_ONCE >> 20)
        raise RateLimited(message, retry_after=1)
    _held[agent] += size
    scope["held_body"] = agent, size


def _parse(body: bytearray) -> dict[str, Any]:
    try:
        value = jsontext.loads(bytes(body), jsontext.MAX_SENT_VALUES)
    except jsontext.TooManyValues:
        limit = f"{jsontext.MAX_SENT_VALUES:,}"
        raise TooLarge(Text("A request's body holds at most {limit} values.", limit=limit)) from None
    except ValueError as error:
        raise Invalid(Text("The body is not valid JSON: {cause}", cause=str(error)[:200])) from None
    if not isinstance(value, dict):
        raise Invalid(Text("The body must be a JSON object."))
    if len(value) > MAX_FIELDS:
        raise TooLarge(Text("A request's body has at most {limit} fields.", limit=MAX_FIELDS))
    return value
