import shutil

import pytest

from tests.harness import services
from tests.harness.server import Server

KEY = "the key of an external store, for tests"


@pytest.fixture(scope="session")
def external_postgres():
    if not services.find_postgres():
        pytest.skip("No system Postgres was found.")
    with services.ExternalPostgres() as postgres:
        yield postgres


@pytest.fixture
def external(external_postgres):
    """The settings of a new store on the external Postgres."""
    return {"DATABASE_URL": external_postgres.new_database(), "SECRET_KEY": KEY}


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server was not found.")
    server = services.Redis(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def idle_server(cleanup):
    """Make a server without starting it."""

    def make(*args, **settings):
        server = Server(*args, **settings)
        cleanup.callback(server.close)
        return server

    return make


@pytest.fixture
def unused_server(idle_server):
    """Make a server without starting it. Its store is already migrated, and has never been used."""

    def make(*args, **settings):
        server = idle_server(*args, **settings)
        server.template.copy_unused_to(server.home)
        return server

    return make
