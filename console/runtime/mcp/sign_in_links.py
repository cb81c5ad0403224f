"""Sending an MCP client's user to a sign-in link, by URL elicitation. Other clients get the link in the result's text.

A client of the current revision repeats the call as soon as its user agrees to open the page, so that call waits for
them to finish there. An older client gets an error that names the page, and calls again by itself.
"""

import asyncio
import secrets
import time
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import CLIENT_CAPABILITIES_META_KEY
from mcp_types.jsonrpc import URL_ELICITATION_REQUIRED
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agents_app import pipeline
from agents_app.agents.grants import links
from agents_app.pipeline import Answer
from skills_app.core.calls.user_tokens import SIGN_IN_REQUIRED
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.errors import NotFound
from skills_app.core.values import jsontext

WAIT_S = 50  # Most clients give up on a request after a minute.
_POLL_S = 0.5
_KEY = "sign-in."
_SESSION_SUFFIX = "-opens"


def offered(capabilities: Any) -> bool:
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and "url" in modes


def mark_session(session: str) -> str:
    """A session id that marks an older client as able to open a link.

    Such a client lists its capabilities only in the handshake, but sends this id back with every request.
    """
    return (session or secrets.token_hex(16)) + _SESSION_SUFFIX


def can_open(context: ServerRequestContext[Any, Any]) -> bool:
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return offered((context.params or {}).get("_meta", {}).get(CLIENT_CAPABILITIES_META_KEY))
    assert context.request is not None
    return bool(context.request.headers.get("mcp-session-id", "").endswith(_SESSION_SUFFIX))


def is_needed(answer: Answer) -> bool:
    """Whether to ask the client to open a sign-in link, after which it sends the call again.

    That is not wanted if a workflow's step has already acted, or if an idempotency key would only repeat this answer.
    """
    wanted = answer.status is Status.NEEDS_INPUT and answer.error and answer.error.code == SIGN_IN_REQUIRED
    return bool(wanted) and not answer.acted and not answer.is_repeat


def ask(answer: Answer, revision: str) -> dict[str, Any]:
    assert answer.error is not None
    page = {"mode": "url", "url": answer.error.url, "message": str(answer.error.message)}
    if revision not in MODERN_PROTOCOL_VERSIONS:
        raise MCPError(
            URL_ELICITATION_REQUIRED, page["message"], {"elicitations": [page | {"elicitationId": answer.call_id}]}
        )
    key = f"{_KEY}{answer.call_id}.{links.digest_in(answer.error.url)}"
    return {"resultType": "input_required", "inputRequests": {key: {"method": "elicitation/create", "params": page}}}


async def unfinished(replies: Any, caller: Caller) -> Answer | None:
    """If this request replies to a sign-in link, wait for the user to finish there.

    Returns None if the call can go ahead. If the user declined or did not finish, returns the earlier answer, which has
    the link.
    """
    key = next((key for key in replies if key.startswith(_KEY)), None) if isinstance(replies, dict) else None
    if key is None:
        return None
    call_id, _, digest = jsontext.storable(key).removeprefix(_KEY).partition(".")
    accepted = isinstance(replies[key], dict) and replies[key].get("action") == "accept"
    deadline = time.monotonic() + WAIT_S
    while accepted and time.monotonic() < deadline:
        if not await links.is_open(digest):
            return None
        await asyncio.sleep(_POLL_S)
    try:
        return await pipeline.lookup(call_id, caller, own_only=True)
    except NotFound:
        return None
