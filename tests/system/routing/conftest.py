import pytest

from tests.harness.server import Server
from tests.harness.shop import open_shop


@pytest.fixture(scope="module")
def own():
    """A server where no other test has opened a skill to every agent."""
    with Server() as server:
        yield server


@pytest.fixture
def shop(own):
    return open_shop(own.api)
