"""Who may open which view. Pages and the management API both ask `enforce`.

A view is refused to everyone until it is marked with `allow` or `public`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from rest_framework.permissions import SAFE_METHODS, BasePermission

from skills_app.core.errors import Forbidden, Unauthorized
from skills_app.core.text import Text

if TYPE_CHECKING:
    from django.http import HttpRequest
    from rest_framework.request import Request
    from rest_framework.views import APIView

View = TypeVar("View", bound=Callable[..., object])

ROLES = ("", "viewer", "editor", "admin")
"""Each role can do all that the ones before it can. The empty role can do nothing."""


@dataclass(frozen=True)
class Rule:
    """The least role that may read and write. None asks for no sign-in at all."""

    read: str | None
    write: str | None


def allow(read: str, write: str = "admin") -> Callable[[View], View]:
    """Open a view to `read` for GET, and to `write` for the rest. Put it outermost."""
    if not 0 < ROLES.index(read) <= ROLES.index(write):
        raise ValueError("Reading needs a role, and writing needs at least the same one.")

    def mark(view: View) -> View:
        view.access_rule = Rule(read, write)  # type: ignore[attr-defined]
        return view

    return mark


def public(view: View) -> View:
    """Open a view to people who are not signed in."""
    view.access_rule = Rule(None, None)  # type: ignore[attr-defined]
    return view


def rule_of(view: object) -> Rule | None:
    """The rule on a view function, or on the class that it was made from."""
    marked = view if hasattr(view, "access_rule") else getattr(view, "cls", None)
    return getattr(marked, "access_rule", None)


def can(user: object, role: str) -> bool:
    """Whether the user holds this role or a higher one."""
    held = getattr(user, "role", "") if getattr(user, "is_active", False) else ""
    return held != "" and ROLES.index(held) >= ROLES.index(role)


def actor(request: "HttpRequest | Request") -> str:
    """The name that the audit log records."""
    return request.user.get_username()


def sees_payloads(user: object) -> bool:
    """Arguments, results and messages are end users' data, which viewers never see."""
    return can(user, "editor")


def require(user: object, role: str) -> None:
    if not getattr(user, "is_authenticated", False):
        raise Unauthorized(
            Text("You are not signed in."),
            action=Text("Sign in, or send a management token as a bearer token."),
        )
    if not can(user, role):
        raise Forbidden(
            Text("This needs the {role} role.", role=role),
            action=Text("Ask an admin to change your role."),
        )


def enforce(user: object, view: object, method: str) -> None:
    rule = rule_of(view)
    if rule is None:
        raise Forbidden(Text("This address is not open to any role."))
    role = rule.read if method in SAFE_METHODS else rule.write
    if role is not None:
        require(user, role)


class RolePermission(BasePermission):
    """The API asks here, because it knows its user only once it has read the token."""

    def has_permission(self, request: "Request", view: "APIView") -> bool:
        assert request.resolver_match is not None
        enforce(request.user, request.resolver_match.func, request.method or "")
        return True
