"""Google's MCP Toolbox and FastMCP, each installed in a folder of its own and bound to loopback."""

import json
import os
import platform
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import yaml
from platformdirs import user_cache_path

from bench import catalogue
from bench.load import listening
from tests.harness.services import free_port

FOLDER = user_cache_path("agent-skills-bench")
TOOLBOX = f"@toolbox-sdk/server-{sys.platform}-{'x64' if platform.machine() == 'x86_64' else 'arm64'}"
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
def toolbox(downstream):
    """It serves only the 30 tools that our agent sees. It checks no key, and logs nothing."""
    program = FOLDER / "toolbox/node_modules" / TOOLBOX / "bin/toolbox"
    if not program.exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", FOLDER / "toolbox", f"{TOOLBOX}@1.12"]
        subprocess.run(install, check=True)
    program.chmod(0o755)
    parameters = [
        {"name": name, "type": schema["type"], "description": schema["description"]}
        for name, schema in catalogue.PARAMETERS["properties"].items()
    ]
    request = {
        "kind": "http",
        "source": "shop",
        "method": "GET",
        "pathParams": parameters[:1],
        "queryParams": parameters[1:],
    }
    tools = {
        catalogue.name(n): request | {"path": f"/{n}/orders/{{{{.order_id}}}}", "description": catalogue.description(n)}
        for n in range(30)
    }
    sources = {"shop": {"kind": "http", "baseUrl": downstream, "allowPrivateNetworks": True}}
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tools.yaml").write_text(yaml.safe_dump({"sources": sources, "tools": tools}))
        options = ["--disable-version-check", "--disable-reload", "--log-level", "ERROR"]
        with listening([program, "--config", "tools.yaml", "--port", str(port), *options], port, cwd=folder) as url:
            yield url
