"""Here the product runs in the test's own process, so a test may import services, models and tasks, and call them.

`api`, `agent` and the other fixtures work as elsewhere. No job runs by itself, and nothing listens on a port.
"""

import pytest
from django.test import Client

from tests.harness.in_process import InProcess


@pytest.fixture(scope="session")
def in_process():
    """The store is shared by the tests of a process, and closes when pytest ends."""
    return InProcess.current.start_from_template()


@pytest.fixture(autouse=True)
def server(in_process):
    return in_process


@pytest.fixture(scope="module", autouse=True)
def no_open_skills_afterwards(in_process):
    """A skill that is open to every agent would be served to the agents of later files."""
    yield
    from skills_app.changes.transaction import start_epoch
    from skills_app.models import Skill

    if Skill.objects.filter(allowlist__contains=["*"]).update(allowlist=[]):
        start_epoch()


@pytest.fixture(scope="module", autouse=True)
def one_team_afterwards(in_process):
    """Most tests expect a single team."""
    yield
    from skills_app.changes.transaction import start_epoch
    from skills_app.models import Group, Skill, Team
    from skills_app.models.teams import Owned

    shared = Skill.objects.filter(allowlist__icontains="team:")
    if not (shared.exists() or Team.objects.exclude(name="default").exists()):
        return
    Group.objects.exclude(team="default").delete()
    Skill.objects.exclude(team="default").update(allowlist=[])  # Or `*` would come to mean other tests' agents.
    shared.update(allowlist=[])
    for model in Owned.__subclasses__():
        model.objects.exclude(team="default").update(team="default")
    Team.objects.exclude(name="default").delete()
    start_epoch()


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture
def ranker(monkeypatch):
    """The real ranker, asked directly, since no process runs it here."""
    from agents_app.routing.ranker import client
    from agents_app.routing.ranker.indexes import Indexes
    from agents_app.routing.ranker.server import initial_status

    indexes = Indexes(initial_status())
    monkeypatch.setattr(client, "_connect_when_ready", lambda: None)
    monkeypatch.setattr(client, "_exchange", lambda _socket, question: indexes.answer(question))


@pytest.fixture
def open_console(unique):
    from skills_app.models import User  # Django is set up only after this file is imported.

    def open_as(role):
        console = Client(headers={"Host": "localhost"})
        console.force_login(User.objects.create(username=unique(role), role=role))
        return console

    return open_as
