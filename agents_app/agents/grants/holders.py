"""Identifies the user whose grant a call needs."""

from typing import NamedTuple, Self

from skills_app import encryption
from skills_app.core.calls.vocabulary import Caller


class Holder(NamedTuple):
    """One agent's user. A person who signed in differs from a user of the same name whom an application claims."""

    agent: str
    user: str
    verified: bool

    @classmethod
    def of(cls, caller: Caller) -> Self:
        return cls(caller.agent, caller.user, caller.verified)

    def key(self, connection: str) -> str:
        return encryption.fingerprint(ascii(("grant", connection, *self)))


LISTER = Holder("", "", verified=True)
"""The holder of the grant that lists an MCP server's tools. It has no agent, so no caller can match it."""
