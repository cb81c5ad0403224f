"""Code that leaks, a crowd in the console, readers that stall, and a worker that stops."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx2
import psutil
import psycopg

from bench.neighbours.measuring import case
from console.server.launcher.protocol import STALLED_S
from tests.harness import heavy_inputs as heavy
from tests.harness.clients import Api, expect
from tests.harness.forms import Console
from tests.harness.waiting import unique, wait_until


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
def many_pages(neighbour):
    neighbour.batch(neighbour.skill(), [{}] * 128)
    consoles = [Console(neighbour.server, "viewer") for _ in range(24)]

    def browse(console):
        return {console.get(page).status_code for page in ("/", "/calls", "/skills") * 2}

    def act():
        with ThreadPoolExecutor(len(consoles)) as threads:
            assert set().union(*threads.map(browse, consoles)) == {200}
        return "24 people, 6 pages each"

    browse(consoles[0])
    return act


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
            assert {reader.recv(12, socket.MSG_PEEK) for reader in readers} == {b"HTTP/1.1 200"}
            expect(neighbour.api.patch(f"/skills/{skill}", json={"enabled": False}))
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
