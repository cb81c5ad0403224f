"""Roles that come from groups at the identity provider, beside roles that are given by hand."""

import pytest

from skills_app.accounts.actor import Actor
from skills_app.accounts.sign_on_groups import apply_groups
from skills_app.models import Store, User
from tests.harness.clients import expect


@pytest.fixture
def user(unique):
    return User.objects.create(username=unique("person"))


@pytest.fixture
def group(api, unique, cleanup):
    """Give a new group a role, and return the row."""

    def make(role, team="default"):
        row = expect(api.post("/sign-on-groups", json={"group": unique("组 "), "team": team, "role": role}))
        cleanup.callback(api.delete, f"/sign-on-groups/{row['id']}")
        return row

    return make


def roles(user):
    return Actor.of(User.objects.get(pk=user.pk)).roles


def sign_on(user, *groups):
    apply_groups(User.objects.get(pk=user.pk), ["unmapped", *(row["group"] for row in groups)])
    return roles(user)


def test_roles_follow_the_groups_at_each_sign_on(user, group, team):
    staff, viewers, owners = group("viewer"), group("viewer", team), group("owner", team)
    assert sign_on(user, staff, viewers, owners) == {"default": "viewer", team: "owner"}
    revision = Store.objects.get().revision
    sign_on(user, staff, viewers, owners)
    assert Store.objects.get().revision == revision
    assert sign_on(user, viewers) == {team: "viewer"}
    assert sign_on(user) == {}


@pytest.mark.parametrize("in_default", [True, False])
@pytest.mark.parametrize("by_hand", ["viewer", "editor", "owner"])
@pytest.mark.parametrize("hand_first", [True, False])
def test_a_role_given_by_hand_stays(api, user, group, team, in_default, by_hand, hand_first):
    team = "default" if in_default else team
    editors = group("editor", team)
    if not hand_first:
        sign_on(user, editors)
    expect(api.put(f"/teams/{team}/members/{user.username}", json={"role": by_hand}))
    assert sign_on(user, editors) == {team: "owner" if by_hand == "owner" else "editor"}
    assert sign_on(user) == {team: by_hand}


def test_groups_neither_make_nor_unmake_an_admin(api, user, group):
    assert api.post("/sign-on-groups", json={"group": "root", "role": "admin"}).status_code == 400
    editors = group("editor")
    sign_on(user, editors)
    expect(api.patch(f"/users/{user.username}", json={"role": "admin"}))
    assert sign_on(user, editors) == sign_on(user) == {"default": "admin"}


def test_an_admins_repeated_sign_on_makes_no_worker_reload(api, user, group, team):
    expect(api.patch(f"/users/{user.username}", json={"role": "admin"}))
    editors = group("editor", team)
    sign_on(user, editors)
    revision = Store.objects.get().revision
    sign_on(user, editors)
    assert Store.objects.get().revision == revision


def test_changing_the_mapping_takes_roles_away_at_once(api, user, group):
    owners = group("owner")
    sign_on(user, owners)
    assert expect(api.post("/sign-on-groups", json={"group": owners["group"], "role": "viewer"}))["id"] == owners["id"]
    assert roles(user) == {"default": "viewer"}
    assert api.delete(f"/sign-on-groups/{owners['id']}").status_code == 204
    assert roles(user) == {}


def test_only_an_admin_sets_the_mapping(api, as_role, open_console, team):
    assert as_role("owner").post("/sign-on-groups", json={"group": "mine", "role": "owner"}).status_code == 403
    assert api.post("/sign-on-groups", json={"group": "g", "team": "no-such-team", "role": "owner"}).status_code == 400
    form = {"group": "<b>sales</b>", "team": team, "role": "editor"}
    page = open_console("admin").post("/people/sign-on-groups", form, follow=True)
    assert "<strong>&lt;b&gt;sales&lt;/b&gt;</strong>" in page.text
    assert form.items() <= expect(api.get("/sign-on-groups"))["results"][-1].items()
