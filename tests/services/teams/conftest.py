from types import SimpleNamespace

import pytest

from tests.harness.clients import Api, expect
from tests.harness.in_process import Console


@pytest.fixture(scope="module")
def make_person(in_process, unique):
    """Someone with these roles by team, as `.api` and as `.console`."""
    from skills_app.accounts.actor import Actor
    from skills_app.accounts.tokens import issue_token
    from skills_app.models import User

    def make(roles):
        name = expect(in_process.api.post("/users", json={"name": unique("person"), "role": ""}), 201)["name"]
        for team, role in roles.items():
            expect(in_process.api.put(f"/teams/{team}/members/{name}", json={"role": role}))
        user = User.objects.get(username=name)
        api = Api(in_process.url, issue_token(Actor.command_line_as(name), "")[1])
        return SimpleNamespace(name=name, api=api, console=Console(user), actor=Actor.of(user))

    return make


@pytest.fixture(scope="module")
def make_team(in_process, make_person, unique):
    """A team with an owner. It has the owner's `.api` and `.console`."""

    def make(name=None):
        name = expect(in_process.api.post("/teams", json={"name": name or unique("team")}), 201)["name"]
        owner = make_person({name: "owner"})
        return SimpleNamespace(name=name, owner=owner, api=owner.api, console=owner.console)

    return make
