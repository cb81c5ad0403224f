"""Users and management tokens."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from console.api.base import PageQuery, body, describe, paged, query
from console.shared.access import about, actor
from console.shared.password_links import password_link
from skills_app.accounts import people, selectors
from skills_app.accounts.people import NewUser, UserSettings
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.tokens import NewToken, issue_token, revoke_token

if TYPE_CHECKING:
    from skills_app import models


class User(NewUser):
    created_at: datetime
    signed_in_at: datetime | None


class UserWithLink(User):
    password_link: str = Field(description="Lets its holder choose this user's password, once, within three days.")


class Token(BaseModel):
    id: int
    name: str
    user: str
    prefix: str
    created_at: datetime
    used_at: datetime | None = Field(description="To the minute.")
    expires_at: datetime | None
    team: str | None = Field(description="The only team in which it has rights, if it is limited to one.")
    role: str | None = Field(description="The most that it may have, if it is limited to a role.")


class TokenWithSecret(Token):
    token: str = Field(description="Shown only in this answer.")


def _show_user(user: models.User) -> dict[str, Any]:
    times = {"created_at": user.date_joined, "signed_in_at": user.last_login}
    return {"name": user.username, **people.settings_of(user), **times}


def _with_link(user: models.User) -> dict[str, Any]:
    return _show_user(user) | {"password_link": password_link(user)}


def _show_token(token: models.Token) -> dict[str, Any]:
    named = {"user": token.user.username, "team": token.team_id, "role": token.role or None}
    return {name: named[name] if name in named else getattr(token, name) for name in Token.model_fields}


@about(Thing.OWN_ACCOUNT)
@describe("GET", "Get the token's user", answer=User)
@api_view(["GET"])
def me(request: Request) -> Response:
    return Response(_show_user(cast("models.User", request.user)))


@about(Thing.PERSON, write=Verb.CHANGE)
@describe("GET", "List users", query=PageQuery, answer=User, many=True)
@describe("POST", "Create a user", body=NewUser, answer=UserWithLink, status=201)
@api_view(["GET", "POST"])
def users(request: Request) -> Response:
    if request.method == "POST":
        return Response(_with_link(people.create_user(actor(request), body(request))), status=201)
    return paged(request, selectors.list_users(actor(request)), _show_user, query(request, PageQuery), order="username")


@about(Thing.PERSON, write=Verb.CHANGE)
@describe("GET", "Get a user", answer=User)
@describe("PATCH", "Change a user", body=UserSettings, answer=User, details="The last admin stays an active admin.")
@describe("DELETE", "Delete a user", status=204, details="Their tokens go too. The last admin cannot be deleted.")
@api_view(["GET", "PATCH", "DELETE"])
def user(request: Request, name: str) -> Response:
    if request.method == "DELETE":
        people.delete_user(actor(request), name)
        return Response(status=204)
    if request.method == "PATCH":
        return Response(_show_user(people.update_user(actor(request), name, body(request))))
    return Response(_show_user(selectors.get_user(actor(request), name)))


@about(Thing.PERSON, write=Verb.CHANGE)
@describe("POST", "Make a link for choosing a new password", answer=UserWithLink, status=201)
@api_view(["POST"])
def new_password(request: Request, name: str) -> Response:
    return Response(_with_link(people.allow_new_password(actor(request), name)), status=201)


@about(Thing.TOKEN, write=Verb.CHANGE)
@describe("GET", "List tokens", query=PageQuery, answer=Token, many=True, details="Yours, or everyone's for an admin.")
@describe("POST", "Create a token for yourself", body=NewToken, answer=TokenWithSecret, status=201)
@api_view(["GET", "POST"])
def tokens(request: Request) -> Response:
    if request.method == "POST":
        asked = NewToken.parse(body(request))
        created, secret = issue_token(
            actor(request), asked.name, **asked.model_dump(exclude_unset=True, exclude={"name"})
        )
        return Response(_show_token(created) | {"token": secret}, status=201)
    return paged(request, selectors.list_tokens(actor(request)), _show_token, query(request, PageQuery))


@about(Thing.TOKEN, write=Verb.CHANGE)
@describe("DELETE", "Revoke a token", status=204)
@api_view(["DELETE"])
def token(request: Request, token_id: int) -> Response:
    revoke_token(actor(request), token_id)
    return Response(status=204)


urlpatterns = [
    path("me", me),
    path("users", users),
    path("users/<name>", user),
    path("users/<name>/password-link", new_password),
    path("tokens", tokens),
    path("tokens/<int:token_id>", token),
]
