"""Whether a request left, and whose answer came back: what tells `failed` from `unknown`."""

import asyncio
import socket
import struct
import sys
import threading

import pytest

from skills_app.core.calls.vocabulary import Caller, CallError
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import parse_definition
from skills_app.executors.base import Delivery, Failure, Job
from skills_app.executors.python import executor
from skills_app.executors.registry import Executors
from tests.harness.downstream import Downstream
from tests.harness.waiting import unique
from tests.system.executors.test_credentials import oauth

CODE = b"""
import os, sys, time

def run(params):
    if params["do"] == "hang":
        time.sleep(600)
    if params["do"] in ("fork and exit", "fork and return"):
        if not (child := os.fork()):
            return sys.exit(7) if params["do"] == "fork and exit" else "the fork's"
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if params["do"] == "speak out of turn":
        os.write(4, b'{"id": "another call", "result": "private"}\\n')
    return params["do"]
"""


def job(executor, arguments=None, connection=None, delivery=None):
    definition = parse_definition({"name": "skill", "description": "d", "executor": executor})
    connections = {connection.name: connection} if connection else {}
    delivery = delivery or Delivery()
    return Job(unique("call"), definition, arguments or {}, Caller("agent"), connections, "code", delivery=delivery)


def code(do, delivery=None):
    return job({"type": "python"}, {"do": do}, delivery=delivery)


def request(connection, method="POST", delivery=None):
    return job(
        {"type": "http", "connection": connection.name, "path": "/x", "method": method}, {}, connection, delivery
    )


async def switched_off():
    raise Failure(CallError("SKILL_UNAVAILABLE", "Off."))


class Worker:
    def __init__(self, runner):
        self.runner, self.code, self.executors = runner, CODE, Executors(self.files)

    async def files(self, bundle):
        return {"executor.py": self.code}

    def run(self, job):
        try:
            return self.runner.run(self.executors.run(job)).value
        except Failure as failure:
            return failure


@pytest.fixture
def worker():
    with asyncio.Runner() as runner:
        yield (worker := Worker(runner))
        runner.run(worker.executors.close())


def test_a_fork_answers_nobody(worker):
    asked = ("fork and exit", "second", "fork and return", "fourth")
    assert [worker.run(code(do)) for do in asked] == [7, "second", 0, "fourth"]


def test_a_process_out_of_step_is_replaced(worker):
    failure = worker.run(code("speak out of turn"))
    assert (failure.uncertain, failure.raw, "out of turn" in failure.error.message) == (True, None, True)
    assert worker.run(code("next")) == "next"


def test_code_that_dies_while_it_is_imported_has_not_run(worker):
    worker.code, call = b"import os; os._exit(3)", code("")
    assert (worker.run(call).uncertain, call.delivery.sent) == (False, False)


def test_code_that_raises_may_have_acted_unless_it_was_being_imported(worker):
    worker.code = b"1 / 0"
    assert not worker.run(code("")).uncertain
    worker.code = b"def run(params): 1 / 0"
    assert worker.run(code("")).uncertain


def test_a_python_call_that_waits_is_unsent_and_is_checked_again(worker, monkeypatch):
    monkeypatch.setattr(executor, "MAX_BUSY_PER_BUNDLE", 1)
    first, second = code("hang"), code("second", Delivery(switched_off))

    async def queue_up():
        tasks = [asyncio.create_task(worker.executors.run(each)) for each in (first, second)]
        while not first.delivery.sent and not tasks[0].done():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert not second.delivery.sent
        tasks[0].cancel()
        return (await asyncio.gather(*tasks, return_exceptions=True))[1]

    assert (worker.runner.run(queue_up()).error.code, second.delivery.sent) == ("SKILL_UNAVAILABLE", False)
    assert [worker.run(code("cold")), worker.run(code("warm", Delivery(switched_off)))] == ["cold", "warm"]


def test_access_is_checked_again_after_fetching_a_token(worker):
    with Downstream() as service:
        call = request(
            UnsealedConnection(name="erp", url=service.url, oauth=oauth(service)), delivery=Delivery(switched_off)
        )
        assert worker.run(call).error.code == "SKILL_UNAVAILABLE"
        assert (call.delivery.sent, len(service.sent_to("/token")), service.sent_to("/x")) == (False, 1, [])


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux counts a socket's bytes.")
@pytest.mark.parametrize("ending", ["closes before the request", "reads and closes", "reads and resets"])
def test_an_action_on_a_kept_alive_socket_is_resent_only_if_it_was_not_read(worker, ending):
    listener, read = socket.create_server(("127.0.0.1", 0)), []
    about_to_send, closed = threading.Event(), threading.Event()

    def answer(peer):
        read.append(peer.recv(65536))
        peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

    def serve():
        with listener.accept()[0] as peer:
            answer(peer)
            about_to_send.wait(30)
            if ending != "closes before the request":
                closed.set()
                read.append(peer.recv(65536))
            if ending == "reads and resets":
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if not closed.is_set():
            closed.set()
            with listener.accept()[0] as peer:
                answer(peer)

    async def keep_the_loop_from_noticing():
        about_to_send.set()
        closed.wait(30)

    threading.Thread(target=serve, daemon=True).start()
    with listener:
        connection = UnsealedConnection(name="erp", url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert worker.run(request(connection)) == "ok"
        outcome = worker.run(request(connection, delivery=Delivery(keep_the_loop_from_noticing, waited=True)))
    assert len(read) == 2
    assert outcome == "ok" if ending == "closes before the request" else outcome.uncertain
