"""The tests of a process share one store, so each of these leaves review off and no request waiting."""

from types import SimpleNamespace

import pytest

from tests.harness.clients import Api
from tests.harness.in_process import Console


@pytest.fixture
def person(server, cleanup, unique):
    """Someone with a token, who is also signed in to the console."""
    from skills_app.accounts.actor import Actor  # Django is set up only after this file is imported.
    from skills_app.accounts.tokens import issue_token
    from skills_app.models import User

    def make(role, name=None):
        user = User.objects.create(username=name or unique(role or "member"), role=role)
        console = Console(user)

        def new_token():
            secret = issue_token(Actor.command_line_as(user.username), "test")[1]
            return cleanup.enter_context(Api(server.url, secret))

        return SimpleNamespace(user=user, name=user.username, api=new_token(), new_token=new_token, console=console)

    return make


@pytest.fixture
def author(person):
    """An admin, since even an admin's changes wait."""
    return person("admin")


@pytest.fixture
def reviewer(person):
    return person("editor")


@pytest.fixture
def start_review(server):
    from agents_app.models import ChangeRequest
    from skills_app.models import Team

    yield lambda team="default": Team.objects.filter(name=team).update(require_review=True)
    Team.objects.update(require_review=False)
    ChangeRequest.objects.all().delete()
