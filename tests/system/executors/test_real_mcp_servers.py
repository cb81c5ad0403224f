"""Real MCP servers from PyPI and npm, imported from one file and called through real workers."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from tests.harness import outside
from tests.harness.clients import expect
from tests.harness.server import Server
from tests.harness.services import free_port
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow


def is_listening(process):
    return any(each.status == psutil.CONN_LISTEN for each in psutil.Process(process.pid).net_connections())


def serve_everything(stack, program, transport):
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(subprocess.Popen([program, transport], env=os.environ | {"PORT": str(port)}, **quiet))
    stack.callback(process.kill)
    wait_until(lambda: is_listening(process), 60)
    return f"http://127.0.0.1:{port}"


def running_in(folder):
    return [each for each in psutil.process_iter(["cmdline"]) if str(folder) in (each.info["cmdline"] or ())]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    python, node = outside.python_packages("mcp-python") / "bin", outside.node_packages("mcp-node")
    everything, folder = str(node / "node_modules/.bin/mcp-server-everything"), tmp_path_factory.mktemp("repository")
    subprocess.run(["git", "init", "-q", folder], check=True)
    with ExitStack() as stack:
        servers = {
            "time": {"command": str(python / "mcp-server-time")},
            "git": {"command": str(python / "mcp-server-git")},
            "files": {"command": "npx", "args": ["--no", "mcp-server-filesystem", str(folder)], "cwd": str(node)},
            "everything": {"command": everything, "env": {"API_TOKEN": "tok-123456", "LOG_LEVEL": "loud"}},
            "older": {"type": "sse", "url": serve_everything(stack, everything, "sse") + "/sse"},
            "remote": {"type": "http", "url": serve_everything(stack, everything, "streamableHttp") + "/mcp"},
        }
        (file := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        server = stack.enter_context(Server())
        report = json.loads(server.cli("import", file, "--json", "--query", "*").stdout)
        assert (report["connections"], report["skipped"]) == (list(servers), [])
        assert not running_in(folder)
        agent, skills = stack.enter_context(server.api.make_agent()), {}
        for skill in report["skills"]:
            skills[tuple(skill["source"].split(": ")[1:])] = skill["name"]

        class Gateway:
            def grant(self, connection, tool):
                expect(server.api.patch(f"/skills/{skills[connection, tool]}", json={"allowlist": [agent.name]}))
                return skills[connection, tool]

            def call(self, connection, tool, **arguments):
                answer = agent.call(self.grant(connection, tool), arguments, user="ann")
                assert answer["status"] == "ok", answer
                return answer["result"]

        Gateway.server, Gateway.agent, Gateway.folder = server, agent, folder
        yield Gateway()


def test_servers_from_pypi(gateway):
    assert gateway.call("time", "get_current_time", timezone="Asia/Tokyo")["datetime"].endswith("+09:00")
    assert "mcp.json" in str(gateway.call("git", "git_status", repo_path=str(gateway.folder)))


@pytest.mark.parametrize("connection", ["everything", "older", "remote"])
def test_each_transport(gateway, connection):
    assert "你好" in gateway.call(connection, "echo", message="你好")


def test_a_server_has_its_own_variables_and_none_of_ours(gateway):
    env = gateway.call("everything", "get-env")
    assert env["LOG_LEVEL"] == "loud" and env["API_TOKEN"] != "tok-123456"
    assert not [name for name in env if name.startswith("AGENT_SKILLS")]


def test_a_background_worker_lists_a_stdio_server(gateway):
    api = gateway.server.api
    content = json.dumps({"mcpServers": {"time": {"command": "is not run"}}})
    job = expect(api.post("/imports", files={"file": ("mcp.json", content)}, data={"background": True}), 202)
    report = wait_until(lambda: expect(api.get(f"/imports/{job['id']}"))["report"], 60)
    assert "get_current_time" in report["unchanged"]


def test_a_background_worker_replays_a_call_to_a_stdio_server(gateway):
    gateway.call("everything", "get-sum", a=1, b=2)
    api, skill = gateway.server.api, gateway.grant("everything", "get-sum")
    expect(api.post(f"/skills/{skill}/versions", json={"timeout_s": 60}), 201)
    replay = api.post(f"/skills/{skill}/replays", json={"version": 2}).json()
    assert wait_until(lambda: expect(api.get(f"/replays/{replay['id']}"))["verdict"]) == "same"


def test_one_process_serves_a_user_and_npx_leaves_nothing_when_the_workers_are_killed(gateway):
    gateway.call("files", "write_file", path=str(gateway.folder / "note.txt"), content="hello")
    first = running_in(gateway.folder)
    skill, arguments = gateway.grant("files", "read_text_file"), {"path": str(gateway.folder / "note.txt")}

    def read(_):
        return gateway.agent.call(skill, arguments, user="ann", headers={"Connection": "close"})["result"]

    with ThreadPoolExecutor(8) as threads:
        assert all("hello" in str(result) for result in threads.map(read, range(16)))
    assert running_in(gateway.folder) == first != []
    for worker in gateway.server.children("web"):
        worker.kill()
    wait_until(lambda: not running_in(gateway.folder))
