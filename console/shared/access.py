"""Says what each view is about, so that the policy can refuse a request before its body is read.

The services and selectors that the view calls ask the policy again, about each row. A view is refused to everyone
until it is marked with `about` or `public`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from rest_framework.permissions import SAFE_METHODS, BasePermission

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Forbidden
from skills_app.core.text import Text

if TYPE_CHECKING:
    from django.http import HttpRequest
    from rest_framework.request import Request
    from rest_framework.views import APIView

View = TypeVar("View", bound=Callable[..., object])


@dataclass(frozen=True)
class Rule:
    thing: Thing | None
    """None means that the view is public."""
    read: Verb = Verb.READ
    write: Verb | None = None

    def right(self, method: str) -> tuple[Verb, Thing] | None:
        """What a request needs the policy to allow, or None if the view is public."""
        if self.thing is None:
            return None
        if method in SAFE_METHODS:
            return self.read, self.thing
        return (self.write, self.thing) if self.write else (Verb.CHANGE, Thing.ANYTHING_ELSE)

    def lets(self, who: Actor, method: str = "GET", team: str | None = None) -> bool:
        right = self.right(method)
        return right is None or policy.may(who, *right, team)

    def least_role(self, method: str) -> str | None:
        right = self.right(method)
        role = policy.least_role(*right) if right else None
        return role.value if role else None


def about(thing: Thing, read: Verb = Verb.READ, write: Verb | None = None) -> Callable[[View], View]:
    """Mark a view: a GET needs the right `read` on this thing, and other methods need `write`.

    It must be the outermost decorator.
    """

    def mark(view: View) -> View:
        view.access_rule = Rule(thing, read, write)  # type: ignore[attr-defined]
        return view

    return mark


def public(view: View) -> View:
    """Open a view to people who are not signed in."""
    view.access_rule = Rule(None)  # type: ignore[attr-defined]
    return view


def rule_of(view: object) -> Rule | None:
    """The rule on a view function, or on the class that it was made from."""
    marked = view if hasattr(view, "access_rule") else getattr(view, "cls", None)
    return getattr(marked, "access_rule", None)


def actor(request: "HttpRequest | Request") -> Actor:
    """Who makes this request. Their roles are read once, and again only if the request's user changes."""
    user, kept = getattr(request, "user", None), vars(request)
    if "actor" not in kept or kept["actor_user"] is not user:
        token = getattr(request, "auth", None)  # Only the API's requests have `auth`.
        kept["actor"], kept["actor_user"] = Actor.of(user).through(token), user
    return kept["actor"]


def enforce(request: "HttpRequest | Request", view: object) -> None:
    rule = rule_of(view)
    if rule is None:
        raise Forbidden(Text("This address is not open to any role."))
    if right := rule.right(request.method or ""):
        policy.require(actor(request), *right)


class RolePermission(BasePermission):
    """Enforces a view's rule in the API. Middleware cannot do that, because it runs before the token is read."""

    def has_permission(self, request: "Request", view: "APIView") -> bool:
        assert request.resolver_match is not None
        enforce(request, request.resolver_match.func)
        return True
