"""The address at which people sign in to an agent, and the addresses to which a sign-in may return."""

from urllib.parse import quote, unquote, urlsplit

from django.conf import settings

PREFIX = "/mcp/agents/"
METADATA_PREFIX = "/.well-known/oauth-protected-resource"

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def of_agent(name: str) -> str:
    return f"{settings.PUBLIC_URL}{PREFIX}{quote(name)}"


def origin(scheme: str, host: str) -> str:
    """The server's origin. Without a proxy it is the request's own, since a client expects the address that it used."""
    return settings.PROXY_URL or f"{scheme}://{host}"


def agent_in(address: str) -> str:
    """The name that an agent's address ends in."""
    return unquote(address.partition(PREFIX)[2].removesuffix("/"))


def is_agent_address(address: str, own_origin: str) -> bool:
    return address.lower().startswith(own_origin.lower() + PREFIX) and bool(agent_in(address))


def may_return_to(redirect_uri: str) -> bool:
    """Plain http would show the code to the network, so it is allowed only on the person's own computer."""
    try:
        parts = urlsplit(redirect_uri)
        _ = parts.port  # Raises if it is not a number.
    except ValueError:
        return False
    return parts.scheme != "http" or parts.hostname in _LOOPBACK


def is_on_own_computer(redirect_uri: str) -> bool:
    """Whether this return address is a loopback port or an application's own scheme."""
    return urlsplit(redirect_uri).scheme != "https"
