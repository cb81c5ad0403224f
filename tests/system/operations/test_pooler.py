"""The real PgBouncer, in front of an external Postgres."""

import os
import shutil
import subprocess

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.harness import services
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow

SETTINGS = """
[databases]
store = host={postgres.folder} port={postgres.port} dbname={name} user={name}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
default_pool_size = 100
server_round_robin = {round_robin}
"""


@pytest.fixture
def behind_pooler(external_postgres, external, idle_server, cleanup):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("pgbouncer was not found.")

    def make(mode, round_robin=0):
        name, port = conninfo_to_dict(external["DATABASE_URL"])["dbname"], services.free_port()
        file = external_postgres.folder / f"{name}.ini"
        facts = {"postgres": external_postgres, "name": name, "port": port, "mode": mode, "round_robin": round_robin}
        file.write_text(SETTINGS.format(**facts))
        file.chmod(0o644)
        pooler = subprocess.Popen([program, "--quiet", file], **services.as_ordinary_user())
        cleanup.callback(pooler.wait)
        cleanup.callback(pooler.kill)
        wait_until(lambda: services.is_listening(port))
        return idle_server(**external | {"DATABASE_URL": f"postgresql://{name}@127.0.0.1:{port}/store"})

    return make


@pytest.mark.parametrize("round_robin", [0, 1])
def test_transaction_mode_is_refused_at_the_start(behind_pooler, round_robin):
    refused = behind_pooler("transaction", round_robin).cli("serve", "--port", 0, check=False)
    assert (refused.returncode, "pool_mode to session" in refused.stderr) == (1, True), refused.stderr


def test_session_mode_serves_calls_and_restores(behind_pooler, tmp_path):
    server = behind_pooler("session").start()
    with server.api.make_agent() as agent:
        skill = server.api.make_skill(allowlist=["*"])
        server.cli("backup", tmp_path / "store.zip")
        server.cli("restore", tmp_path / "store.zip")
        assert agent.call(skill)["status"] == "ready"
