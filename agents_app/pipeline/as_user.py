"""Calls that act with the user's own token: a stored grant (`per_user`), or one that is sent (`forward`).

A call is checked twice. Admission refuses it before anyone is asked to confirm it, and before any step of a workflow
has acted. Then each request takes the token as it is at that moment, on whichever worker runs it.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from msgspec import structs

from agents_app import database
from agents_app.agents.grants import links, tokens
from agents_app.agents.grants.holders import Holder
from agents_app.pipeline.access import exact_tool
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.values import CheckedCall, Outcome
from agents_app.snapshot.reading import acts_as_user
from agents_app.snapshot.resolver import Snapshot
from skills_app import encryption
from skills_app.core.calls.user_tokens import CREDENTIALS_REQUIRED, SIGN_IN_REQUIRED, Bearer
from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import Definition
from skills_app.core.definition.workflows import MAX_NESTING
from skills_app.core.errors import Refusal
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Failure, Job

T = TypeVar("T")

# Admission waits this long for a refresh. After that the call is let in, and waits within its own timeout.
_REFRESH_WAIT_S = 2
_GIVE_LINK = "Give the user the URL, which works once, for a few minutes. Call again when they say they have signed in."
_APPLICATION_MUST_SIGN_IN = "Do not retry. Tell the user that the application must sign them in first."


class _NoToken(Failure):
    def __init__(self, error: CallError) -> None:
        super().__init__(error, fault=False, status=Status.NEEDS_INPUT if error.url else Status.REJECTED)


def may_apply(snapshot: Snapshot, definition: Definition) -> bool:
    return bool(definition.steps) or acts_as_user(snapshot, definition)


async def refusal(snapshot: Snapshot, call: CheckedCall) -> Outcome | None:
    """Return a refusal if the call, or any step of it, needs a user's token and there is none."""
    for name in sorted(await _connections_needed(snapshot, call, call.definition)):
        if name not in snapshot.connections or snapshot.connections[name].auth == "shared":
            continue
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_REFRESH_WAIT_S):
                    await _bearer(call.request, snapshot.connections[name])
        except _NoToken as missing:
            return Outcome(missing.status, missing.error)
        except Failure:
            continue  # The OAuth provider cannot be reached. That is reported when the call runs.
    return None


def with_credentials(call: CheckedCall, newer: Mapping[str, str]) -> CheckedCall:
    caller = structs.replace(call.request.caller, credentials={**call.request.caller.credentials, **newer})
    request = structs.replace(call.request, caller=caller)
    return structs.replace(call, request=request, masker=call.masker.also_hiding(newer.values()))


async def run(request: CallRequest, execute: Callable[[Job], Awaitable[T]], job: Job) -> T:
    """Run the job with the user's tokens.

    After a 401, a stored token is refreshed and the job is sent once more. That is safe even for an action, since a 401
    shows that nothing ran.
    """
    wanted = [connection for connection in job.connections.values() if connection.auth != "shared"]
    try:
        job.bearers = {connection.name: await _bearer(request, connection) for connection in wanted}
        job.delivery.waited |= any(connection.auth == "per_user" for connection in wanted)
        try:
            return await execute(job)
        except failures.TokenRefused:
            [connection] = wanted  # Only the HTTP and MCP executors raise it, and they have one connection.
            job.delivery.sent, job.delivery.waited = bool(job.url), True
        if connection.auth == "forward":
            message = Text("{connection} refused the token that the application sent.", connection=connection.name)
            raise _NoToken(CallError(CREDENTIALS_REQUIRED, message, _APPLICATION_MUST_SIGN_IN))
        refused = job.bearers[connection.name].token
        job.bearers = {connection.name: await _bearer(request, connection, refused)}
        job.bearers[connection.name].others = [refused]
        return await execute(job)
    except failures.TokenRefused as again:
        message = Text(
            "{connection} refuses even a new token from its provider. Its audience, resource or scope may be wrong.",
            connection=wanted[0].name,
        )
        raise failures.downstream(message, raw=again.raw, uncertain=bool(job.url)) from None
    except _NoToken as missing:
        if job.url:  # The system accepted the job earlier, and only asking about it has failed.
            raise Failure(missing.error, uncertain=True, fault=False) from None
        raise
    except Refusal:
        raise Failure(failures.NOT_CHECKED, uncertain=bool(job.url), fault=False) from None


async def _bearer(request: CallRequest, connection: UnsealedConnection, refused: str = "") -> Bearer:
    """Every use of a user's token goes through here. Experiments get none, since an operator can type any user's id."""
    caller, name = request.caller, connection.name
    if request.channel.is_experiment:
        message = Text("{connection} acts as the user, so only the user's own calls can reach it.", connection=name)
    elif connection.auth == "forward":
        if token := caller.credentials.get(name):
            return Bearer(token, encryption.fingerprint(token))
        message = Text("{connection} needs the user's token in `credentials`, and none was sent.", connection=name)
    elif not caller.user:
        message = Text("{connection} acts as the user, and the application sent no user id.", connection=name)
    elif bearer := await tokens.for_call(connection, Holder.of(caller), refused):
        return bearer
    else:
        url = await database.in_thread(links.issue, connection, Holder.of(caller))
        message = Text("The user must first sign in to {connection}.", connection=name)
        raise _NoToken(CallError(SIGN_IN_REQUIRED, message, _GIVE_LINK, url=url))
    raise _NoToken(CallError(CREDENTIALS_REQUIRED, message, _APPLICATION_MUST_SIGN_IN))


async def _connections_needed(
    snapshot: Snapshot, call: CheckedCall, definition: Definition, depth: int = 0
) -> set[str]:
    """Name the connections of the skill and of all its steps, including steps whose condition may later skip them."""
    names = set(definition.connections)
    for step in definition.steps if depth <= MAX_NESTING else ():
        number = call.scope.versions.get(step.skill) if call.scope else None
        if number and (tool := await exact_tool(snapshot, step.skill, number)):
            names |= await _connections_needed(snapshot, call, tool.definition, depth + 1)
    return names
