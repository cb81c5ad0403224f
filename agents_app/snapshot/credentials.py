"""Whether a caller's key or sign-in still works.

Keys are in the snapshot. Sign-ins are too many and change too often for that, so each is looked up on first use.

Which sign-in a token stands for never changes, so that is remembered until the token expires. That the sign-in is still
valid is noted in the snapshot, which drops the note at any write that could end it. A call never runs on an old
snapshot, and so never on an ended sign-in.
"""

import time

from agents_app import database
from agents_app.agents.sign_in import lookup
from agents_app.agents.sign_in.lookup import Bearer
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unauthorized
from skills_app.core.text import Text

_bearers: dict[str, Bearer] = {}


async def work(snapshot: Snapshot, caller: Caller) -> bool:
    """Whether the caller's key or sign-in still works. A caller with neither, such as the playground, always passes."""
    if not caller.sign_in:
        return not caller.key_digest or snapshot.agent_of(caller.key_digest) is not None
    if caller.sign_in not in snapshot.sign_ins:
        found = await database.in_thread(lambda: lookup.in_force(id=caller.sign_in))
        if found is None:
            return False
        snapshot.sign_ins[caller.sign_in] = found.expires_at.timestamp()
    return snapshot.sign_ins[caller.sign_in] > time.time()


async def require(snapshot: Snapshot, caller: Caller) -> None:
    if not await work(snapshot, caller):
        raise sign_in_ended() if caller.verified else bad_key()


async def bearer_of(token_digest: str) -> Bearer | None:
    """What an access token stands for. None if it is unknown or has expired."""
    bearer, now = _bearers.get(token_digest), time.time()
    if bearer is None and (bearer := await database.in_thread(lookup.bearer_of, token_digest)):
        while _bearers and _bearers[oldest := next(iter(_bearers))].expires <= now:
            del _bearers[oldest]
        _bearers[token_digest] = bearer
    return bearer if bearer and bearer.expires > now else None


def bad_key() -> Unauthorized:
    return Unauthorized(Text("The agent key is unknown, revoked or expired, or its agent is disabled."))


def sign_in_ended() -> Unauthorized:
    message = Text("The token is unknown, revoked or expired, or its agent is no longer open to you.")
    return Unauthorized(message, Text("Sign in from your MCP client."))
