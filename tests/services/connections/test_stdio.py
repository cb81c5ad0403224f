"""The processes of stdio MCP servers. Each `Executors` here stands for one worker."""

import asyncio
import html
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest
from django.test import override_settings

from agents_app.agents import server_output
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.connections.editing import create_connection, update_connection
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import parse_definition
from skills_app.core.values import jsontext
from skills_app.executors.base import Failure, Hooks, Job
from skills_app.executors.failures import MAX_ANSWER_BYTES
from skills_app.executors.mcp.stdio import starting
from skills_app.executors.registry import Executors
from skills_app.models import Connection
from tests.harness import stdio_server
from tests.harness.clients import expect
from tests.harness.waiting import wait_until

TOKEN = "tok-9f8e7d6c5b4a"


def gone(*pids):
    def is_gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, pids))


@pytest.fixture
def settings(unique, tmp_path):
    env = {"API_TOKEN": TOKEN, "JOURNAL_FILE": str(tmp_path / "journal")}
    command = {"command": sys.executable, "args": ["-S", stdio_server.__file__, "--api-key", "hunter2hunter2"]}
    return {"name": unique("up"), "kind": "mcp", "env": env, **command}


@pytest.fixture
def machine(settings, tmp_path):
    class Machine:
        workers = (Executors(None, Hooks(keep_output=server_output.keep)), Executors(None))

        async def start(self, tool, user="ann", worker=0, arguments=None, **changes):
            """An action's result or its failure."""
            connection = UnsealedConnection(**settings | changes)
            executor = {"type": "mcp", "connection": connection.name, "tool": tool}
            definition = parse_definition({"name": "skill", "description": "d", "executor": executor})
            job = Job("call", definition, arguments or {}, Caller("agent", user), {connection.name: connection})
            try:
                return (await self.workers[worker].run(job)).value
            except Failure as failure:
                return failure

        def call(self, *args, **kwargs):
            return runner.run(self.start(*args, **kwargs))

        def run(self, work):
            return runner.run(work)

        def until(self, condition):
            runner.run(asyncio.to_thread(wait_until, condition))

        def journal(self):
            return (tmp_path / "journal").read_text().split()

    with asyncio.Runner() as runner:
        yield Machine()
        for worker in Machine.workers:
            runner.run(worker.close())


def test_a_server_gets_only_its_own_variables_and_exact_numbers(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the server's own")
    about = machine.call("about", cwd=str(tmp_path))
    assert about["env"].keys() - {*starting.INHERITED, "LC_CTYPE"} == {"API_TOKEN", "JOURNAL_FILE"}
    assert about["cwd"] == str(tmp_path)
    exact = '{"amount":0.12345678901234567890123}'
    echo = machine.call("echo", arguments=jsontext.loads(exact), cwd=str(tmp_path))
    assert jsontext.dumps(echo["params"]["arguments"]) == exact


def test_a_server_without_the_older_handshake_gets_the_current_one(machine):
    echo = machine.call("echo", args=["-S", stdio_server.__file__, "--only-current"])
    assert echo["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"


def test_each_user_has_one_process_whichever_worker_calls(machine):
    async def at_once():
        return await asyncio.gather(*(machine.start("about", worker=number % 2) for number in range(8)))

    [ann] = {about["pid"] for about in machine.run(at_once())}
    assert machine.call("about", "bob")["pid"] != ann
    machine.run(machine.workers[0].close())
    assert machine.call("about", worker=1)["pid"] == ann
    assert len({machine.call("about", user, shared_session=True)["pid"] for user in ("cy", "di")}) == 1


def test_an_action_is_sent_again_only_if_it_was_never_read(machine):
    crashed = machine.call("crash")
    assert (crashed.uncertain, "exit code 3" in crashed.error.message) == (True, True)
    quitting = machine.call("quit_after")["pid"]
    assert machine.call("about")["pid"] != quitting
    assert machine.journal() == ["crash", "quit_after", "about"]


def test_a_stuck_server_is_replaced_and_gets_no_call_meanwhile(machine, monkeypatch):
    monkeypatch.setattr(starting, "STUCK_S", 0.1)
    stuck = machine.call("about")["pid"]
    with pytest.raises(TimeoutError):
        machine.run(asyncio.wait_for(machine.start("hang"), 0.2))
    assert machine.call("about")["pid"] != stuck
    assert gone(stuck) and machine.journal() == ["about", "hang", "about"]


def test_an_answer_over_the_limit_is_named_as_that(machine):
    flood = machine.call("flood", arguments={"bytes": MAX_ANSWER_BYTES})
    assert f"more than {MAX_ANSWER_BYTES >> 20} MB" in flood.error.message


def test_at_the_cap_an_idle_server_makes_room_and_a_busy_one_does_not(machine):
    async def bob_comes_while_ann_is_busy():
        await machine.start("about")
        return await asyncio.gather(machine.start("hang", arguments={"seconds": 1.2}), machine.start("about", "bob", 1))

    with override_settings(MAX_MCP_PROCESSES=1):
        ann, bob = machine.run(bob_comes_while_ann_is_busy())
    assert gone(ann["pid"]) and not gone(bob["pid"])


def test_an_idle_server_stops_with_everything_that_it_started(machine, monkeypatch):
    monkeypatch.setattr("skills_app.executors.mcp.session.IDLE_S", 0)
    about = machine.call("spawn", arguments={"detached": sys.platform == "linux"})
    machine.until(lambda: gone(about["pid"], about["child"], about["keeper"]))


def test_nothing_is_left_when_the_keeper_is_killed(machine):
    about = machine.call("spawn")
    os.kill(about["keeper"], signal.SIGKILL)
    machine.until(lambda: gone(about["pid"], about["child"]))
    assert machine.call("about")["pid"] != about["pid"]


WORKER = """
import asyncio, json, sys, time, types
from django.conf import settings
settings.configure(RUN_DIR=sys.argv[1], MAX_MCP_PROCESSES=1)
from skills_app.executors.mcp.stdio.starting import reach_keeper
connection = types.SimpleNamespace(command=sys.executable, args=["-S", sys.argv[2]], cwd="", env={})
keeper = asyncio.run(reach_keeper("one", connection))
keeper.setblocking(True)
keeper.sendall(b'{"jsonrpc": "2.0", "id": "1", "method": "tools/call", "params": {"name": "spawn"}}\\n')
answer = next(line for line in keeper.makefile() if line[0] == "{")
print(json.loads(answer)["result"]["content"][0]["text"], flush=True)
time.sleep(600)
"""


def test_nothing_is_left_when_the_worker_is_killed(tmp_path_factory):
    command = [sys.executable, "-c", WORKER, tmp_path_factory.mktemp("run"), stdio_server.__file__]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        try:
            about = jsontext.loads(worker.stdout.readline())
        finally:
            worker.kill()
    wait_until(lambda: gone(about["pid"], about["child"], about["keeper"]))


def test_a_change_of_the_connection_stops_its_server(settings, agent, make_skill):
    name = create_connection(COMMAND_LINE, settings).name
    skill = make_skill(executor={"type": "mcp", "connection": name, "tool": "about", "read_only": True}, timeout_s=60)
    about = agent.call(skill)["result"]
    assert about["env"]["API_TOKEN"] != TOKEN
    update_connection(COMMAND_LINE, name, {"env": {"LOG_LEVEL": "loud"}})
    wait_until(lambda: gone(about["pid"]))
    assert agent.call(skill)["result"]["env"]["LOG_LEVEL"] == "loud"
    update_connection(COMMAND_LINE, name, {"env": {}})


def test_the_page_shows_errors_and_output_without_secrets(machine, settings, api, open_console):
    name = create_connection(COMMAND_LINE, settings).name
    machine.call("crash")
    machine.call("complain")
    machine.until(lambda: len(expect(api.get(f"/connections/{name}"))["output"]) == 2)
    page = open_console("admin").get(f"/connections/{name}").text
    assert "exit code 3" in page and page.count("no luck with") == 2 and "--api-key" in page
    assert not any(secret in page for secret in (TOKEN, "hunter2", "\x1b"))
    for_viewer = open_console("viewer").get(f"/connections/{name}").text
    assert "no luck" not in for_viewer and "--api-key" not in for_viewer


@pytest.mark.parametrize(
    ("changes", "problem", "output"),
    [
        ({"command": "no-such-program"}, "could not be started", "no-such-program"),
        ({"args": ["-Sc", "raise SystemExit('set a token first')"]}, "exit code 1", "set a token first"),
    ],
)
def test_a_server_that_does_not_start_says_why(machine, settings, api, changes, problem, output):
    name = create_connection(COMMAND_LINE, settings | changes).name
    assert problem in expect(api.post(f"/connections/{name}/test"))["problem"]
    [note] = expect(api.get(f"/connections/{name}"))["output"]
    assert problem in note["problem"] and output in note["output"]
    assert not machine.call("about", **changes).uncertain


def test_saving_the_page_keeps_the_command(settings, open_console):
    name, admin = create_connection(COMMAND_LINE, settings).name, open_console("admin")
    drawn = re.search(
        r'<form id="connection".*?name="drawn_from" value="([^"]*)"', admin.get(f"/connections/{name}").text, re.S
    )
    admin.post(
        f"/connections/{name}", {"drawn_from": html.unescape(drawn[1]), "shared_session": "on", "command": "true"}
    )
    assert Connection.objects.get(name=name).unsealed() == UnsealedConnection(**settings, shared_session=True)


def test_only_the_server_sets_a_command_or_its_variables(settings, api):
    assert "as code does" in expect(api.post("/connections", json=settings), 403)["error"]["message"]
    remote = api.make_connection("http://127.0.0.1:1/mcp", "mcp")
    expect(api.patch(f"/connections/{remote}", json={"url": "", "command": "true"}), 403)
    name = create_connection(COMMAND_LINE, settings).name
    for changes in ({"command": "true"}, {"args": []}, {"cwd": "/"}, {"env": {"NODE_OPTIONS": "--trace-warnings"}}):
        expect(api.patch(f"/connections/{name}", json=changes), 403)
    answer = api.patch(f"/connections/{name}", json={"shared_session": True})
    assert expect(answer)["env_names"] == ["API_TOKEN", "JOURNAL_FILE"]
    assert TOKEN not in answer.text + api.get("/audit").text and "hunter2" not in answer.text
