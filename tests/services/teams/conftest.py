from types import SimpleNamespace

import pytest

from tests.harness.clients import Api
from tests.harness.in_process import Console


@pytest.fixture(scope="module")
def make_person(in_process, unique):
    """Someone with these roles by team, as `.api` and as `.console`."""
    from skills_app.accounts.actor import Actor
    from skills_app.accounts.people import create_user
    from skills_app.accounts.teams import set_member
    from skills_app.models import User

    def make(roles):
        name = create_user(in_process.api.admin, {"name": unique("person"), "role": ""}).username
        for team, role in roles.items():
            set_member(in_process.api.admin, team, name, role)
        user = User.objects.get(username=name)
        api = Api(in_process.url, in_process.token_of(name))
        return SimpleNamespace(name=name, api=api, console=Console(user), actor=Actor.of(user))

    return make


@pytest.fixture(scope="module")
def make_team(in_process, make_person, unique):
    """A team with an owner. It has the owner's `.api` and `.console`."""
    from skills_app.accounts.teams import create_team

    def make(name=None):
        name = create_team(in_process.api.admin, {"name": name or unique("team")}).name
        owner = make_person({name: "owner"})
        return SimpleNamespace(name=name, owner=owner, api=owner.api, console=owner.console)

    return make
