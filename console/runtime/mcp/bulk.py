"""Keeps a large call's arguments and context from the MCP SDK, which would copy them on the event loop."""

from typing import Any

from console.runtime import bodies
from console.runtime.mcp.server import CONTEXT, Visit
from skills_app.core.budget import size_of
from skills_app.core.errors import TooLarge
from skills_app.core.text import Text
from skills_app.encryption import fingerprint_json
from skills_app.offload import threads

MAX_OTHER_VALUES = 50_000
# A value and its comma take at least two bytes, so this many values always make a large body.
_BULKY_VALUES = bodies.LARGE_BYTES // 2


async def set_aside(message: dict[str, Any], visit: Visit) -> None:
    """Move bulky arguments and the context from the message to `visit`, where the handler finds them.

    The SDK ties a `requestState` to its call's arguments, so a digest of the arguments is left in their place.
    """
    match message:
        case {"method": "tools/call", "params": {"arguments": dict(arguments)} as params} if _is_bulky(arguments):
            visit.arguments = arguments
            params["arguments"] = {"digest": await threads.in_thread(visit.caller.agent, fingerprint_json, arguments)}
    match message:
        case {"params": {"_meta": dict(meta)}} if isinstance(meta.get(CONTEXT), dict):
            visit.context = meta.pop(CONTEXT)
    if size_of(message, MAX_OTHER_VALUES).values > MAX_OTHER_VALUES:
        raise TooLarge(
            Text(
                "Beside a call's arguments and context, an MCP message holds at most {limit} values.",
                limit=f"{MAX_OTHER_VALUES:,}",
            )
        )


def _is_bulky(arguments: dict[str, Any]) -> bool:
    """Whether the arguments alone make a body large.

    Only those are set aside. A call and its repeat with the user's answer then both show the SDK the same arguments.
    """
    return size_of(arguments, _BULKY_VALUES).values > _BULKY_VALUES
