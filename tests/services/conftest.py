"""Here the product runs in the test's own process, so a test may import services, models and tasks, and call them.

`api`, `agent` and the other fixtures work as elsewhere. No job runs by itself, and nothing listens on a port.
"""

import pytest

from tests.harness.in_process import Console, InProcess


@pytest.fixture(scope="session")
def in_process():
    """It closes when pytest ends."""
    return InProcess.current.start_from_template()


@pytest.fixture(autouse=True)
def server(in_process):
    return in_process


@pytest.fixture(scope="module", autouse=True)
def empty_store_afterwards(in_process):
    """The tests of a file share the store. Other files would meet their teams and open skills, and be slower."""
    yield
    in_process.empty_store()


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

    return lambda role: Console(User.objects.create(username=unique(role), role=role))
