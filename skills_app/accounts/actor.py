"""Who is acting. Every service and selector takes an `Actor`, and asks the policy about it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from skills_app.models import User


class Kind(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    GUARD = "guard"
    """The guard and the ramp, which watch a rollout and may change it."""
    COMMAND_LINE = "command line"
    """Someone with a shell on the server."""
    SERVER = "server"
    """The server's own housekeeping."""
    NOBODY = "nobody"
    """A visitor who is not signed in."""


@dataclass(frozen=True, slots=True)
class Actor:
    kind: Kind
    name: str
    """What the audit log records."""
    role: str = ""
    """A person's role. A person without one has no rights."""

    @classmethod
    def of(cls, user: object) -> Self:
        """The actor for a request's user, who may be anonymous."""
        if not isinstance(user, User):
            return cls(Kind.NOBODY, "")
        return cls(Kind.PERSON, user.username, user.role if user.is_active else "")

    @classmethod
    def agent(cls, name: str) -> Self:
        return cls(Kind.AGENT, name)

    @classmethod
    def command_line_as(cls, name: str) -> Self:
        """A command that acts in a person's name, as `agent-skills token` does."""
        return cls(Kind.COMMAND_LINE, name)


GUARD = Actor(Kind.GUARD, "guard")
RAMP = Actor(Kind.GUARD, "ramp")
COMMAND_LINE = Actor(Kind.COMMAND_LINE, "command line")
SYSTEM = Actor(Kind.SERVER, "system")
SINGLE_SIGN_ON = Actor(Kind.SERVER, "single sign-on")
