"""A token's limits, its expiry and its last use."""

from datetime import datetime, timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from agents_app.models.imports import Import
from agents_app.sync import jobs
from agents_app.sync.items import Options
from skills_app.accounts.actor import Actor
from skills_app.models import Token, User
from tests.harness.clients import Api, expect


@pytest.fixture
def mint(server, cleanup):
    def make(maker, **fields):
        made = expect(maker.post("/tokens", json=fields), 201)
        client = cleanup.enter_context(Api(server.url, made["token"]))
        client.made, client.row = made, Token.objects.filter(id=made["id"])
        return client

    return make


def days_left(token):
    return round((datetime.fromisoformat(token.made["expires_at"]) - timezone.now()) / timedelta(days=1))


def test_a_token_lasts_90_days_unless_chosen_otherwise(api, mint):
    assert [days_left(mint(api)), days_left(mint(api, expires_in_days=7))] == [90, 7]
    assert mint(api, expires_in_days=None).made["expires_at"] is None
    expect(api.post("/tokens", json={"expires_in_days": 0}), 400)


def test_an_expired_token_is_told_so_and_does_not_count_as_used(api, mint):
    token = mint(api)
    token.row.update(expires_at=timezone.now())
    error = expect(token.get("/skills"), 401)["error"]
    assert error["code"] == "TOKEN_EXPIRED"
    assert "expired on" in error["message"]
    assert token.row.get().used_at is None


def test_its_use_is_written_once_a_minute(api, mint):
    token = mint(api)
    expect(token.get("/me"))
    first = token.row.get().used_at
    expect(token.get("/me"))
    assert first is not None
    assert token.row.get().used_at == first


def test_it_has_the_lower_of_its_role_and_its_users_present_one(api, mint, unique):
    viewer, editor = mint(api, role="viewer"), mint(api, role="editor")
    expect(viewer.get("/skills"))
    expect(viewer.post("/agents", json={"name": unique("agent")}), 403)
    expect(editor.post("/agents", json={"name": unique("agent")}), 201)
    expect(editor.get("/users"), 403)
    editor.row.update(user=User.objects.create(username=unique("demoted"), role="viewer"))
    expect(editor.post("/agents", json={"name": unique("agent")}), 403)


def test_a_limited_token_makes_and_sees_no_wider_or_longer_one(api, mint):
    wide, limited = mint(api), mint(api, role="editor", team="default", expires_in_days=7)
    for wider in (
        {"role": "owner"},
        {"role": "admin"},
        {"team": "x"},
        {"expires_in_days": 8},
        {"expires_in_days": None},
    ):
        expect(limited.post("/tokens", json=wider), 403)
    made = mint(limited).made
    assert [made[field] for field in ("role", "team", "expires_at")] == [
        "editor",
        "default",
        limited.made["expires_at"],
    ]
    assert mint(limited, role="viewer", expires_in_days=1).made["role"] == "viewer"
    expect(limited.delete(f"/tokens/{wide.made['id']}"), 404)
    assert limited.delete(f"/tokens/{made['id']}").status_code == 204


def test_an_import_keeps_the_tokens_limit_in_the_background(api, mint, monkeypatch):
    token, ran_as = mint(api, role="editor").row.get(), []
    monkeypatch.setattr(
        jobs, "run_import", lambda actor, *_, **__: ran_as.append(actor) or {"skipped": [], "warnings": []}
    )
    job = jobs.enqueue(Actor.of(token.user).through(token), "tools.json", b"[]", Options())
    jobs.run(job.id)
    Import.objects.filter(id=job.id).delete()
    assert [actor.roles for actor in ran_as] == [{"default": "editor"}]


def test_the_command_takes_the_same_limits(unique):
    user = User.objects.create(username=unique("ci"), role="editor")
    limits = ("--role", "viewer", "--team", "default", "--expires-in-days", "never")
    call_command("token", "--user", user.username, *limits, stdout=StringIO())
    assert list(user.tokens.values_list("role", "team", "expires_at")) == [("viewer", "default", None)]
    with pytest.raises(CommandError, match="from 1 to 3650, or never"):
        call_command("token", "--expires-in-days", "soon")


def test_the_form_offers_lower_roles_and_with_one_team_no_team(open_console, unique):
    console, name = open_console("editor"), unique("token")
    page = console.get("/tokens").text
    assert ['name="team"' in page, 'value="approver"' in page, 'value="owner"' in page] == [False, True, False]
    console.post("/tokens", {"name": name, "role": "viewer", "lifetime": "never"})
    assert list(Token.objects.filter(name=name).values_list("role", "expires_at")) == [("viewer", None)]
