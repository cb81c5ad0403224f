"""Who is calling: the agent, from its key, and the user and conversation, from the request's fields or headers."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.requests import Request

from agents_app.snapshot.refresh import snapshots
from console.runtime.http import header
from console.runtime.parsing import Parser
from skills_app.core.calls.user_tokens import forwarded
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Invalid, Unauthorized
from skills_app.core.text import Text
from skills_app.encryption import key_digest

MAX_ID_CHARS = 256

Id = Annotated[str, Meta(max_length=MAX_ID_CHARS)]


class Who(Struct, kw_only=True):
    user: Annotated[Id, Meta(description="The end user's id, or the header `X-User-Id`.")] = ""
    conversation: Annotated[Id, Meta(description="The conversation's id, or the header `X-Conversation-Id`.")] = ""


class WhoWithContext(Who, kw_only=True):
    context: Annotated[dict[str, Any], Meta(description="From the application, for `bind` and CEL.")] = {}
    credentials: Annotated[dict[str, str], Meta(description="The user's token for each `forward` connection.")] = {}


class Body(WhoWithContext, kw_only=True, forbid_unknown_fields=True):
    """The base of most bodies. It refuses unknown fields, so that a misspelt `user` is not silently ignored."""


ids = Parser(Who)


def bearer_secret(request: Request) -> str:
    """Empty if none was sent."""
    scheme, _, secret = header(request, b"authorization").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


async def authenticate(request: Request) -> Caller:
    """The agent that the key belongs to, with no user yet."""
    if not (key := bearer_secret(request)):
        raise Unauthorized(Text("No agent key was sent."))
    digest = key_digest(key)
    return Caller(await snapshots.agent_of(digest), key_digest=digest)


def identify(agent: Caller, request: Request, who: Who) -> Caller:
    """Add the user, conversation and context from a body or a query, or from the equivalent headers."""
    user = _id(request, "user", who.user, b"x-user-id")
    conversation = _id(request, "conversation", who.conversation, b"x-conversation-id")
    if not isinstance(who, WhoWithContext):
        return Caller(agent.agent, user, conversation, key_digest=agent.key_digest)
    credentials = who.credentials and forwarded(who.credentials)
    return Caller(agent.agent, user, conversation, who.context, agent.key_digest, credentials=credentials)


def _id(request: Request, name: str, in_field: str, header_name: bytes) -> str:
    in_header = header(request, header_name)
    if not in_header:
        return in_field
    # Headers are read as Latin-1, and clients send Chinese ids as UTF-8.
    in_header = in_header.encode("latin-1").decode(errors="surrogateescape")
    ids.parse({name: in_header})
    if in_field and in_field != in_header:
        raise Invalid.by_field(
            {name: [Text("It differs from the header {header}.", header=header_name.decode().title())]}
        )
    return in_header
