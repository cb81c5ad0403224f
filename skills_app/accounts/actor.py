"""Who is acting. Every service and selector takes an `Actor`, and asks the policy about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Role, Team, Token, User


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
    """`admin`, or a person's role in the default team."""
    other_roles: Mapping[str, str] = field(default_factory=dict, hash=False)
    """A person's role in each other team. A person with no role anywhere has no rights in the console."""
    uses_token: bool = False
    """Whether a person acts through the management API, and not in a browser."""
    limited_by: Token | None = field(default=None, compare=False)
    """The token that the person acts through, if it is limited to a team or a role."""
    limits: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The team and role that `limited_to` was given. A background job that acts for the person must apply them too."""

    @property
    def roles(self) -> Mapping[str, str]:
        """A person's role in each of their teams. An admin needs none."""
        return {DEFAULT_TEAM: self.role, **self.other_roles} if self.role else self.other_roles

    def limited_to(self, team: str = "", role: str = "") -> Self:
        """The same person with rights in only this team, with at most this role, or both. It never adds a right."""
        if not team and role in ("", Role.ADMIN):
            return self
        roles = self.roles
        if self.role == Role.ADMIN:
            roles = dict.fromkeys(Team.objects.values_list("name", flat=True), Role.OWNER.value)
        kept = {
            name: min(held, role or held, key=Role.values.index) for name, held in roles.items() if team in ("", name)
        }
        return replace(self, role=kept.pop(DEFAULT_TEAM, ""), other_roles=kept, limits={"team": team, "role": role})

    def through(self, token: object) -> Self:
        """The same person, within the limits of the request's token, if it has one."""
        if not isinstance(token, Token):
            return self
        limited = self.limited_to(token.team_id or "", token.role)
        return replace(limited, uses_token=True, limited_by=token if token.is_limited else None)

    @classmethod
    def of(cls, user: object) -> Self:
        """The actor for a request's user, who may be anonymous."""
        if not isinstance(user, User):
            return cls(Kind.NOBODY, "")
        if not user.is_active:
            return cls(Kind.PERSON, user.username)
        is_member = user.pk and user.role != Role.ADMIN
        others = dict(user.memberships.values_list("team", "role")) if is_member else {}
        return cls(Kind.PERSON, user.username, user.role, others)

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
