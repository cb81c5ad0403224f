"""FastMCP and Unleash, each installed in a folder of its own and bound to loopback."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psycopg
from platformdirs import user_cache_path

from bench import catalogue
from bench.load import listening
from tests.harness.services import ExternalPostgres, free_port
from tests.harness.waiting import wait_until

FOLDER = user_cache_path("agent-skills-bench")
KEY = secrets.token_hex(16)

_FASTMCP_APP = """
import json, os, httpx2
from fastmcp import FastMCP
from fastmcp.server.auth import StaticTokenVerifier
given = json.load(open("given.json"))
auth = StaticTokenVerifier({given["key"]: {"client_id": "bench", "scopes": []}})
server = FastMCP.from_openapi(given["spec"], client=httpx2.AsyncClient(base_url=given["downstream"]), auth=auth)
server.enable(names=set(given["visible"]), only=True)
app = server.http_app(stateless_http=True, json_response=True)
"""
# Two workers with a socket each, as ours have, so that the connections spread over both cores.
_FASTMCP_MAIN = """
import multiprocessing, signal, socket, sys, uvicorn
def work():
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])), reuse_port=True)
    uvicorn.Server(uvicorn.Config("app:app", log_level="error", access_log=False)).run([listener])
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
for _ in range(2):
    multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
signal.pause()
"""


@contextmanager
def fastmcp(downstream):
    python = FOLDER / "fastmcp/bin/python"
    if not (FOLDER / "fastmcp/bin/fastmcp").exists():
        subprocess.run([sys.executable, "-m", "venv", FOLDER / "fastmcp"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "fastmcp>=4.2,<5", "uvloop", "httptools"], check=True)
    visible = [catalogue.name(number) for number in range(30)]
    given = {"key": KEY, "spec": catalogue.openapi(200), "downstream": downstream, "visible": visible}
    port, environ = free_port(), os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "given.json").write_text(json.dumps(given))
        Path(folder, "app.py").write_text(_FASTMCP_APP)
        with listening([python, "-c", _FASTMCP_MAIN, str(port)], port, cwd=folder, env=environ) as url:
            httpx2.get(url, timeout=120, trust_env=False)
            yield url


@contextmanager
def unleash():
    """Yields its URL and a backend token, once it holds 200 flags with a gradual rollout each."""
    main = FOLDER / "unleash/node_modules/unleash-server/dist/server.js"
    if not main.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", FOLDER / "unleash", "unleash-server@7"]
        subprocess.run(install, check=True)
    port, admin, backend = free_port(), f"*:*.{KEY}", f"default:development.{KEY}"
    with ExternalPostgres() as postgres:
        with psycopg.connect(host=str(postgres.folder), port=postgres.port, user="root", dbname="postgres") as session:
            session.execute(f"ALTER ROLE root PASSWORD '{KEY}'")
        environ = os.environ | {
            "DATABASE_URL": f"postgres://root:{KEY}@127.0.0.1:{postgres.port}/postgres",
            "DATABASE_SSL_REJECT_UNAUTHORIZED": "false",
            "HTTP_HOST": "127.0.0.1",
            "HTTP_PORT": str(port),
            "NODE_ENV": "production",
            "CHECK_VERSION": "false",
            "SEND_TELEMETRY": "false",
            "INIT_ADMIN_API_TOKENS": admin,
            "INIT_BACKEND_API_TOKENS": backend,
        }
        with listening(["node", main], port, env=environ) as url:
            _add_flags(url, admin, backend)
            yield url, backend


def _add_flags(url, admin, backend):
    with httpx2.Client(base_url=f"{url}/api", headers={"Authorization": admin}, timeout=60, trust_env=False) as client:
        for number in range(200):
            name, flags = catalogue.name(number), "/admin/projects/default/features"
            strategy = {"name": "flexibleRollout", "parameters": {"rollout": "50", "groupId": name}}
            client.post(flags, json={"name": name}).raise_for_status()
            client.post(f"{flags}/{name}/environments/development/strategies", json=strategy).raise_for_status()
            client.post(f"{flags}/{name}/environments/development/on").raise_for_status()
        wait_until(lambda: name in client.get("/client/features", headers={"Authorization": backend}).text)
