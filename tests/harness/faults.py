"""Each fault is a function of a Trial. It breaks something, checks what must hold meanwhile, and then stops."""

import asyncio
import fcntl
import shutil
import signal
import socket
import time
from contextlib import suppress

import psutil
import psycopg
from aiohttp import web
from psycopg.conninfo import conninfo_to_dict

from tests.harness.clients import Agent
from tests.harness.processes import is_alive, memory_mb
from tests.harness.waiting import wait_until

FAULTS = {}


def fault(function):
    FAULTS[function.__name__] = function
    return function


def _kill_and_await_successor(server, kind):
    before = server.children(kind)
    before[0].kill()
    wait_until(lambda: (now := server.children(kind)) and len(now) == len(before) and before[0] not in now)


@fault
def kill_web_worker(trial):
    _kill_and_await_successor(trial.server, "web")


@fault
def kill_celery(trial):
    for kind in ("worker-quick", "worker-slow", "scheduler"):
        _kill_and_await_successor(trial.server, kind)


@fault
def kill_postgres(trial):
    trial.server.postgres().kill()


@fault
def tmp_cleaned(trial):
    """Postgres's socket is deleted while it runs."""
    before = trial.server.postgres()
    shutil.rmtree(conninfo_to_dict(trial.server.conninfo)["host"])
    wait_until(lambda: not is_alive(before))


@fault
def kill_launcher(trial):
    """Kill the launcher and start it again at once, as a service manager would."""
    orphans = trial.server.children()
    trial.server.process.kill()
    trial.server.process.wait()
    trial.server.start()
    wait_until(lambda: not any(map(is_alive, orphans)))


@fault
def kill_everything(trial):
    for process in [*trial.server.family(), trial.server.postgres()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    trial.server.process.wait()
    trial.server.start()


@fault
def sigterm(trial):
    async def slowly(request):
        await asyncio.sleep(2)
        return {"done": True}

    trial.behave, before = slowly, len(trial.downstream.requests)
    wait_until(lambda: len(trial.downstream.requests) >= before + trial.load.callers)
    assert trial.server.stop() == 0
    trial.behave = trial.behave_well
    trial.server.start()
    unfinished = (
        "SELECT status FROM agents_app_call WHERE agent = %s AND status <> 'ok' AND at < pg_postmaster_start_time()"
    )
    assert not trial.server.sql(unfinished, [trial.agent.name]), "Calls in flight were not drained."


def _check_outage(trial, seconds):
    """Check that lists still come from memory, and that calls and unknown keys get 503."""
    ends = time.monotonic() + seconds
    stranger = Agent(trial.server.url, "stranger", "ak_unknown")
    while time.monotonic() < ends:
        assert trial.steady in trial.agent.versions()
        call = trial.agent.post("/calls", json={"skill": trial.steady, "arguments": {"mark": "during the outage"}})
        for response in (call, stranger.get("/tools")):
            assert (response.status_code, "Retry-After" in response.headers) == (503, True), response.text
        assert trial.agent.get(f"{trial.server.url}/readyz").status_code == 503
        assert trial.agent.get(f"{trial.server.url}/healthz").status_code == 200
        time.sleep(0.2)
    stranger.close()


@fault
def postgres_away(trial, seconds=10):
    with open(trial.server.home / "postgres.lock", "a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # the launcher needs this lock to start it again
        postmaster = trial.server.postgres()
        postmaster.send_signal(signal.SIGINT)
        wait_until(lambda: not is_alive(postmaster))
        _check_outage(trial, seconds)


@fault
def postgres_frozen(trial, seconds=10):
    """Connections stay open and nothing answers, as when a network drops packets."""
    postmaster = trial.server.postgres()
    postmaster.suspend()
    frozen = [postmaster, *postmaster.children()]
    try:
        _signal_all(frozen, signal.SIGSTOP)
        _check_outage(trial, seconds)
    finally:
        _signal_all(frozen, signal.SIGCONT)


@fault
def lost_notify(trial):
    """The listening sessions are known by their last statement, which is their check of the revision."""
    listeners = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'SELECT revision, %temporary_stamp FROM%'"
    wait_until(lambda: len(trial.server.sql(listeners)) >= 2)
    trial.server.sql(f"SELECT pg_terminate_backend(pid) FROM ({listeners}) listeners")
    trial.switch_off()
    added = trial.server.api.make_skill(allowlist=[trial.agent.name])

    def listed_by_some_worker():
        return added in trial.agent.get("/tools", headers={"Connection": "close"}).json()["versions"]

    wait_until(lambda: all(listed_by_some_worker() for _ in range(10)))


@fault
def writes_refused(trial, seconds=5):
    with psycopg.connect(trial.server.conninfo, autocommit=True) as admin:
        admin.execute("SET default_transaction_read_only = off")
        admin.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        try:
            admin.execute("SELECT pg_reload_conf()")
            wait_until(lambda: trial.load.statuses[503])
            time.sleep(seconds)
            assert trial.steady in trial.agent.versions()
        finally:
            admin.execute("ALTER SYSTEM RESET default_transaction_read_only")
            admin.execute("SELECT pg_reload_conf()")


def _misbehave(trial, behaviour, statuses):
    trial.behave, since = behaviour, time.monotonic()
    answers = wait_until(lambda: len(found := trial.load.answers(since)) >= trial.load.callers and found)
    trial.behave = trial.behave_well
    assert {answer["status"] for answer in answers} <= statuses, answers


def _endless(piece, pause_s):
    async def stream(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        with suppress(ConnectionError):
            await response.prepare(request.raw)
            while True:
                await response.write(piece)
                await asyncio.sleep(pause_s)
        return response

    return stream


@fault
def downstream_hangs(trial):
    _misbehave(trial, lambda request: asyncio.sleep(3600), {"unknown"})


@fault
def downstream_resets(trial):
    _misbehave(trial, lambda request: request.raw.transport.abort(), {"unknown"})


@fault
def downstream_drips(trial):
    _misbehave(trial, _endless(b" ", 0.2), {"unknown"})


@fault
def downstream_floods(trial):
    before = memory_mb(trial.server.children("web"))
    _misbehave(trial, _endless(b"1" * 2**20, 0), {"unknown", "failed"})
    assert memory_mb(trial.server.children("web")) < before + 300


@fault
def client_disconnects(trial):
    head = f"POST /runtime/v1/calls HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {trial.agent.key}\r\n"
    for _ in range(20):
        with socket.create_connection(("127.0.0.1", trial.server.port)) as client:
            client.sendall(f'{head}Content-Length: 100\r\n\r\n{{"skill": '.encode())
    trial.load.hang_up_after_s = 0.03
    trial.wait_for_success(40)
    trial.load.hang_up_after_s = None


@fault
def thousand_connections(trial):
    all_waiting, before = asyncio.Event(), len(trial.downstream.requests)

    async def gather(request):
        if len(trial.downstream.requests) >= before + 1000:
            all_waiting.set()
        await all_waiting.wait()
        return {"done": True}

    trial.behave = gather
    with trial.traffic(callers=1000, pause_s=1):
        wait_until(all_waiting.is_set)
    trial.behave = trial.behave_well


@fault
def soak(trial, seconds=30):
    """Postgres is left out of the sum: it fills its fixed cache as the log grows."""
    with trial.traffic(callers=32, pause_s=0):
        time.sleep(seconds / 3)
        warm = memory_mb(trial.server.children())
        time.sleep(seconds * 2 / 3)
        last = memory_mb(trial.server.children())
    trial.note = f"{warm:.0f} MB after {seconds / 3:.0f} s, {last:.0f} MB after {seconds:.0f} s"
    assert last < warm * 1.1, trial.note


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
