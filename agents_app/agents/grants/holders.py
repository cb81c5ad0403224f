"""Whose grant it is."""

from typing import NamedTuple, Self

from skills_app import encryption
from skills_app.core.calls.vocabulary import Caller


class Holder(NamedTuple):
    """One agent's user. A person who signed in is not the same as a key's holder who claims their name."""

    agent: str
    user: str
    verified: bool

    @classmethod
    def of(cls, caller: Caller) -> Self:
        return cls(caller.agent, caller.user, caller.verified)

    def key(self, connection: str) -> str:
        return encryption.fingerprint(ascii(("grant", connection, *self)))


LISTER = Holder("", "", verified=True)
"""Holds the grant with which an MCP server's tools are listed. No caller is this one, since each has an agent."""
