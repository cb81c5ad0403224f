"""Requests with which one agent could hold up the others. Each case returns a few words on how it ended."""

import gzip
import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx2
import psutil
import psycopg
from aiohttp import web

from bench.bystander import bystander
from console.server.launcher.protocol import STALLED_S
from tests.harness import heavy_inputs as heavy
from tests.harness.clients import Api, expect
from tests.harness.downstream import Downstream
from tests.harness.model import Model
from tests.harness.waiting import unique, wait_until

TARGET_S = 0.05
HEADING = (
    "| Neighbour | It got | Seconds | Another agent's longest wait, ms | Most loop time in a wait, ms | Growth, MB |\n"
    "|---|---|--:|--:|--:|--:|"
)
LONG_TEXT = 'token: "item 0", ' * 350_000
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


class Neighbour:
    """An agent of a server with one web worker, which it therefore shares with the bystander."""

    def __init__(self, server, stack):
        self.server, self.api, self.stack = server, server.api, stack
        self.agent = stack.enter_context(self.api.make_agent())
        self.downstream = stack.enter_context(Downstream())
        self.downstream.connection = self.api.make_connection(self.downstream.url)

    def skill(self, **definition):
        return self.api.make_skill(
            **{"executor": self.downstream.executor(), **definition}, allowlist=[self.agent.name]
        )

    def call(self, skill, arguments=None, **fields):
        return _told(self.agent.post("/calls", json={"skill": skill, "arguments": arguments, **fields}))

    def batch(self, skill, arguments, **fields):
        return _told(self.agent.post("/calls/batch", json=heavy.batch(skill, arguments, **fields)))

    def mcp(self, skill, arguments, headers=None):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": skill, "arguments": arguments}}
        headers = {"Accept": "application/json, text/event-stream", **(headers or {})}
        response = self.agent.post(f"{self.server.url}/mcp", json=message, headers=headers)
        if response.status_code != 200:
            return _told(response)
        return "error" if response.json()["result"]["isError"] else "ok"

    def answer_with(self, value):
        self.downstream.on("/", json.dumps(value).encode(), headers={"Content-Type": "application/json"})


def _told(response):
    if response.status_code != 200:
        assert response.status_code < 500, response.text
        return f"HTTP {response.status_code}"
    return ", ".join(sorted({call.get("status", "ok") for call in response.json().get("calls") or [response.json()]}))


def row(server, name):
    """A line of the table, and whether the bystander was always answered in time."""
    with ExitStack() as stack:
        neighbour, other = Neighbour(server, stack), stack.enter_context(server.api.make_agent())
        small = server.api.make_skill(executor={"type": "instructions"}, instructions="Hi.", allowlist=[other.name])
        act, (worker,) = CASES[name](neighbour), server.children("web")
        if name == "stopped_in_a_write":  # The bystander has no other worker, so this case times the switch-off.
            began = time.monotonic()
            return f"| {name} | {act()} | {time.monotonic() - began:.1f} | | | |", True
        before = worker.memory_info().rss
        with bystander(server.port, other.key, small, worker) as waits:
            began = time.monotonic()
            got, seconds = act(), time.monotonic() - began
    held = waits.longest_s <= TARGET_S and not waits.failed
    wait = f"{waits.longest_s * 1000:.0f}{'' if held else ', MISSED'}"
    growth = max(0, waits.most_bytes - before) / 1e6
    return f"| {name} | {got} | {seconds:.1f} | {wait} | {waits.loop_s * 1000:.0f} | {growth:.0f} |", held


# Each case sets itself up, and returns the part that is measured.


@case
def nothing(neighbour):
    return lambda: time.sleep(2) or "(the bystander alone)"


@case
def filter_tree(neighbour):
    skill = neighbour.skill(parameters=heavy.FILTER_TREE)
    return lambda: neighbour.batch(skill, [heavy.filter_tree(depth, "wrong") for depth in (2, 8, 10, 25)])


@case
def doubling_schema(neighbour):
    definition = {"name": "doubling", "description": "Cannot be checked.", "parameters": heavy.DOUBLING}

    def act():
        added = neighbour.agent.post("/conversations/c/skills", json=definition)
        return neighbour.call("doubling", {"x": "a"}, conversation="c") if added.is_success else _told(added)

    return act


@case
def long_message(neighbour):
    skill, message = neighbour.skill(parameters=heavy.ITEMS, sensitive=["name"]), 'token: "item 0", ' * 15_000
    return lambda: neighbour.batch(skill, [heavy.items(1)] * 128, message=message, user="u")


@case
def quadratic_rule(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, rules=[heavy.UNIQUE_IDS])
    return lambda: neighbour.batch(skill, [heavy.items(4000)] * 8)


@case
def slow_pattern(neighbour):
    skill = neighbour.skill(parameters=heavy.SLOW_PATTERN)
    return lambda: neighbour.batch(skill, [heavy.SLOW_TEXT] * 8)


@case
def held_contexts(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, kind="action")

    def hold(size):
        return neighbour.batch(skill, [heavy.items(n % 2) for n in range(128)], context={"notes": "n" * size})

    return lambda: f"1 MB: {hold(2**20)}; 60 KB: {hold(60_000)}"


@case
def large_arguments(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    return lambda: neighbour.call(skill, heavy.items(150_000))


@case
def large_call_of_no_skill(neighbour):
    logged = "SELECT sum(length(raw_arguments) + length(coalesce(arguments, ''))) AS n FROM agents_app_call"

    def act():
        got = neighbour.call("absent", {"text": os.urandom(3_500_000).hex()})
        (found,) = neighbour.server.sql(f"{logged} WHERE agent = %s", [neighbour.agent.name])
        return f"{got}; {found['n'] >> 10} KB of log"

    return act


@case
def large_result(neighbour):
    neighbour.answer_with(heavy.items(280_000))
    skill = neighbour.skill(timeout_s=30)
    return lambda: neighbour.call(skill)


@case
def many_results(neighbour):
    neighbour.answer_with(heavy.items(2500) | {"token": "secret"})
    skill = neighbour.skill(timeout_s=30)
    return lambda: neighbour.batch(skill, [{}] * 128)


@case
def large_file(neighbour):
    neighbour.downstream.on("/", b"%PDF-" + os.urandom(10_000_000), headers={"Content-Type": "application/pdf"})
    skill = neighbour.skill(timeout_s=30)

    def act():
        (file,) = neighbour.agent.call(skill)["files"]
        return f"{len(neighbour.agent.get(file['url']).content) // 10**6} MB stored and fetched"

    return act


@case
def gzip_answer(neighbour):
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    neighbour.downstream.on("*", gzip.compress(b" " * 200_000_000), headers=headers)
    model, server = (neighbour.api.make_connection(neighbour.downstream.url, kind) for kind in ("openai", "mcp"))
    executors = [
        {"type": "prompt", "connection": model, "model": "m", "template": "Hi."},
        {"type": "mcp", "connection": server, "tool": "t", "read_only": True},
        neighbour.downstream.executor(),
    ]
    skills = [neighbour.skill(executor=executor, timeout_s=30) for executor in executors]
    for skill in skills:  # The first use of each kind imports its library.
        neighbour.call(skill)
    return lambda: ", ".join(neighbour.call(skill) for skill in skills)


@case
def temporary_skills(neighbour):
    def act():
        for number in range(60):
            expect(neighbour.agent.post(f"/conversations/{number}/skills", json=heavy.wide_skill(f"s{number}")), 201)
            got = neighbour.call(f"s{number}", {}, conversation=str(number))
        return got

    return act


@case
def leaking_code(neighbour):
    name = unique("leak")
    folder = neighbour.server.scratch / name
    folder.mkdir()
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Leaks 10 MB a call.\n---\n")
    (folder / "executor.py").write_text(
        "kept = []\ndef run(params):\n    kept.append(b'x' * 10**7)\n    return len(kept)\n"
    )
    neighbour.server.cli("import", folder)
    expect(neighbour.api.patch(f"/skills/{name}", json={"allowlist": [neighbour.agent.name]}))
    return lambda: f"at most {max(neighbour.agent.call(name)['result'] for _ in range(49)) * 10} MB leaked"


@case
def stalled_readers(neighbour):
    skill = neighbour.skill(parameters=heavy.SLOW_PATTERN | {"additionalProperties": True}, executor={"type": "client"})
    for _ in range(8):
        neighbour.batch(skill, [{"notes": "n" * 10_000}] * 128)
    request = f"GET /api/v1/calls.csv?agent={neighbour.agent.name} HTTP/1.1\r\nHost: localhost\r\n"
    (worker,) = neighbour.server.children("web")

    def act():
        with ExitStack() as stack:
            readers = [
                stack.enter_context(socket.create_connection(("127.0.0.1", neighbour.server.port))) for _ in range(24)
            ]
            ports = {reader.getsockname()[1] for reader in readers}
            for reader in readers:
                reader.sendall(f"{request}Authorization: Bearer {neighbour.api.token}\r\n\r\n".encode())
            time.sleep(STALLED_S)
            wait_until(
                lambda: not any(each.raddr and each.raddr.port in ports for each in worker.net_connections()),
                timeout=90,
                interval=0.5,
            )
        return "24 dropped"

    return act


@case
def stopped_in_a_write(neighbour):
    server, skill = neighbour.server, neighbour.skill()
    (worker,) = server.children("web")

    def switch_off():
        with Api(server.url, neighbour.api.token) as api, suppress(httpx2.TransportError):
            return api.patch(f"/skills/{skill}", json={"enabled": False}).status_code

    def act():
        with ThreadPoolExecutor() as threads, psycopg.connect(server.conninfo) as session:
            session.execute("SELECT FROM skills_app_store FOR UPDATE")
            threads.submit(switch_off)
            wait_until(lambda: server.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))
            worker.send_signal(signal.SIGSTOP)
            try:
                session.commit()  # The stopped worker's session gets the lock.
                began = time.monotonic()
                server.sql("SET lock_timeout = '60s'; SELECT FROM skills_app_store FOR UPDATE")
                free_s = time.monotonic() - began
                assert switch_off() == 200
            finally:
                with suppress(psutil.NoSuchProcess):
                    worker.send_signal(signal.SIGCONT)
        assert worker not in server.children("web")
        return f"lock free after {free_s:.0f} s; worker replaced"

    return act


@case
def mcp_arguments(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    neighbour.mcp(neighbour.skill(), {})  # The first request imports the SDK.
    # The first call goes through the SDK, the second is familiar, and the third is irregular.
    ways = [{}, {}, {"Content-Type": "application/json; charset=utf-8", "MCP-Protocol-Version": "1999-01-01"}]
    return lambda: ", ".join(neighbour.mcp(skill, heavy.items(150_000), headers) for headers in ways)


@case
def mcp_results(neighbour):
    neighbour.answer_with(heavy.items(30_000))
    neighbour.downstream.on("/file", b"%PDF-" + os.urandom(10_000_000), headers={"Content-Type": "application/pdf"})
    rows = neighbour.skill(timeout_s=30, max_chars=1_000_000, max_results=None)
    file = neighbour.skill(executor=neighbour.downstream.executor("/file"), timeout_s=30)
    neighbour.mcp(neighbour.skill(executor=neighbour.downstream.executor("/small")), {})
    return lambda: ", ".join(neighbour.mcp(skill, {}) for skill in (rows, rows, file))


@case
def mcp_upstream(neighbour):
    def serve(request):
        if request.method != "POST" or "id" not in (message := request.json):
            return web.Response(status=202 if request.method == "POST" else 405)
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "rows", "version": "1"},
            },
            "tools/call": {"content": [], "structuredContent": (message.get("params") or {}).get("arguments", {})},
        }
        found = results.get(message["method"])
        answer = {"result": found} if found else {"error": {"code": -32601, "message": "No such method."}}
        return {"jsonrpc": "2.0", "id": message["id"], **answer}

    neighbour.downstream.on("*", serve)
    connection = neighbour.api.make_connection(neighbour.downstream.url, "mcp")
    executor = {"type": "mcp", "connection": connection, "tool": "echo", "read_only": True}
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=executor, timeout_s=30)
    neighbour.call(skill, {})
    return lambda: neighbour.call(skill, heavy.items(150_000))


@case
def read_result(neighbour):
    neighbour.answer_with(heavy.items(280_000))
    call_id = neighbour.agent.call(neighbour.skill(timeout_s=30))["call_id"]
    return lambda: neighbour.batch(
        "read_result", [{"call_id": call_id, "path": "/items", "offset": n} for n in range(6)]
    )


@case
def keyed_and_held(neighbour):
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="action")
    body = {"skill": skill, "arguments": heavy.items(150_000), "user": "u"}

    def act():
        for _ in range(2):
            held = expect(neighbour.agent.post("/calls", json=body, headers={"Idempotency-Key": skill}))
        return _told(neighbour.agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True, "user": "u"}))

    return act


@case
def large_report(neighbour):
    call_id = neighbour.agent.call(neighbour.skill(executor={"type": "client"}))["call_id"]

    def act():
        neighbour.agent.post(f"/calls/{call_id}/result", json={"result": heavy.items(150_000)})
        return _told(neighbour.agent.post(f"/calls/{call_id}/feedback", json={"good": False, "note": LONG_TEXT}))

    return act


@case
def long_lists(neighbour):
    bodies = {
        "/calls/batch": {"tool_calls": [0] * 490_000},
        "/calls": {"skill": "absent", **dict.fromkeys(map(str, range(490_000)))},
        "/tools/select": {"message": LONG_TEXT},
    }
    neighbour.skill()
    return lambda: ", ".join(str(neighbour.agent.post(path, json=body).status_code) for path, body in bodies.items())


@case
def long_chat(neighbour):
    model = neighbour.stack.enter_context(Model())
    settings = {"connection": neighbour.api.make_connection(model.url, "openai"), "model": "m"}
    expect(neighbour.api.patch(f"/agents/{neighbour.agent.name}", json=settings))
    skill = neighbour.skill(parameters=heavy.ITEMS, executor=neighbour.downstream.executor("/", "POST"), kind="query")
    turn = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "I do."}]

    def chat(messages, arguments):
        model.script(model.calls((skill, arguments)), "Done.")
        return str(neighbour.agent.post("/chat/completions", json={"messages": messages, "user": "u"}).status_code)

    chat(turn[:1], {})
    asked = [(turn * 50_000 + turn[:1], {}), (turn * 1000 + turn[:1], heavy.items(30_000))]
    return lambda: ", ".join(chat(*each) for each in [*asked, ([{"role": "user", "content": LONG_TEXT}], {})])
