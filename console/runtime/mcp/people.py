"""Who is calling at `/mcp/agents/NAME`: a person, known by the access token that they got by signing in."""

from urllib.parse import quote

from oauth2_provider.www_authenticate import build_bearer_challenge
from starlette.requests import Request

from agents_app.agents.sign_in import addresses
from agents_app.snapshot import credentials
from agents_app.snapshot.refresh import snapshots
from console.runtime.callers import Who, bearer_secret, identify
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import NotFound, Refusal, Unauthorized
from skills_app.core.text import Text
from skills_app.encryption import key_digest

_SIGN_IN = Text("Sign in from your MCP client.")


async def signed_in_caller(request: Request) -> Caller:
    name, token = request.path_params["agent"], bearer_secret(request)
    if not token:
        raise await _without_token(name)
    bearer = await credentials.bearer_of(key_digest(token))
    if bearer and bearer.agent != name:
        raise Unauthorized(Text("This token is for another agent's address."), _SIGN_IN)
    if not bearer:
        raise credentials.sign_in_ended()
    if name not in snapshots.current.agents:  # It is so new that this worker has not heard of it.
        await snapshots.fresh()
    # The person picks the conversation's id, so it is put under their name. Otherwise they could meet a skill's
    # prerequisites with someone else's calls, or trip someone else's loop guard.
    claimed = identify(Caller(name), request, Who()).conversation
    caller = Caller(name, bearer.user, claimed and f"{bearer.user}:{claimed}", sign_in=bearer.sign_in)
    await credentials.require(snapshots.current, caller)
    return caller


def challenge(request: Request) -> str:
    """The `WWW-Authenticate` header, from which a client finds out where to sign in."""
    origin = addresses.origin(request.url.scheme, request.url.netloc)
    path = quote(request.scope["path"])
    error = {"error": "invalid_token"} if bearer_secret(request) else None
    return str(build_bearer_challenge(None, error, resource_metadata_url=origin + addresses.METADATA_PREFIX + path))


async def _without_token(name: str) -> Refusal:
    agent = (await snapshots.fresh()).agents.get(name)
    if agent and agent.is_open_to_people:
        return Unauthorized(Text("You are not signed in."), _SIGN_IN)
    return NotFound(Text("No agent is open to people at this address."), Text("Ask whoever gave you the address."))
