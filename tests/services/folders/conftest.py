import pytest

from console.terminal.remote import RemoteStore
from tests.harness.clients import Client, expect
from tests.harness.folders import SkillFolder


@pytest.fixture
def folder(tmp_path):
    return SkillFolder(tmp_path / "repository")


@pytest.fixture
def remote(server):
    """The in-process store, reached through its API. By default with an admin's token."""
    return lambda token=server.token: RemoteStore(server.url, token, Client.transports[server.url])


@pytest.fixture
def stored(api):
    return lambda name: expect(api.get(f"/skills/{name}"))
