"""Reaching a connection outside any call: its test button, and listing an MCP server's tools."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync

from agents_app.agents import limits, server_output
from agents_app.agents.grants import tokens
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.connections import client
from skills_app.connections.selectors import get_connection
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.masking.masker import Masker
from skills_app.core.text import Text
from skills_app.executors.base import Failure, Hooks
from skills_app.executors.failures import TokenRefused, downstream, quoted

_HOW_TO_LIST = {
    "per_user": Text("The server wants a token. Press “Sign in to list its tools” on the connection's page."),
    "forward": Text("The server wants a token. Give the connection an Authorization header, which no call will use."),
}


def check_connection(actor: Actor, name: str) -> Failure | None:
    """Why the system cannot be used, with secrets masked, or None if it answers and accepts the credentials."""
    stored = get_connection(actor, name)
    policy.require(actor, Verb.TRY, stored)
    connection = stored.unsealed()
    try:
        async_to_sync(_check)(connection)
    except Failure as failure:
        return _masked(failure, connection)
    return None


async def _check(connection: UnsealedConnection) -> None:
    """The check uses no user's grant. So a server that needs a user's token passes the check by asking for one."""
    try:
        await client.check(connection, _hooks(connection, client.CHECK_TIMEOUT_S))
    except TokenRefused:
        if any(name.lower() == "authorization" for name in connection.headers):
            raise
    if connection.auth == "per_user" and not connection.oauth:
        from skills_app.connections import user_oauth

        await user_oauth.check(connection)


def tools_of(connection: UnsealedConnection) -> list[dict[str, Any]]:
    """Every tool of an MCP server, as the JSON that it sent. Raises `Failure`, with secrets masked."""
    # Imported here, because the MCP SDK is slow to load.
    from skills_app.executors.mcp.executor import LIST_TIMEOUT_S, list_tools

    bearer = async_to_sync(tokens.for_listing)(connection) if connection.auth == "per_user" else None
    without_token = Masker((), [bearer.token] if bearer else []).for_model
    try:
        tools = async_to_sync(list_tools)(connection, _hooks(connection, LIST_TIMEOUT_S), bearer=bearer)
    except TokenRefused:
        raise downstream(_HOW_TO_LIST[connection.auth]) from None
    except Failure as failure:
        error = replace(failure.error, message=without_token(failure.error.message))
        raise _masked(Failure(error, without_token(failure.raw)), connection) from None
    return list(without_token(tools))


def _hooks(connection: UnsealedConnection, timeout_s: float) -> Hooks:
    wait_turn = partial(limits.wait_in_job, connection, deadline=time.monotonic() + timeout_s)
    return Hooks(keep_output=server_output.keep, wait_turn=wait_turn)


def _masked(failure: Failure, connection: UnsealedConnection) -> Failure:
    message = Masker((), connection.secrets).for_model(failure.error.message)
    return Failure(replace(failure.error, message=message), failure.raw and quoted(failure.raw, connection))
