"""A small program that owns one stdio MCP server. It runs as a script, and imports nothing of the product.

A user's calls may reach any worker, so the server cannot be one worker's child. Workers connect to the keeper's Unix
socket instead, and it passes JSON-RPC lines between them and the server. When the last worker has gone, for whatever
reason, the keeper ends the server and everything that the server started.

A line that starts with `!` is between the keeper and a worker. `!make room` asks an idle server to stop. The keeper's
own lines hold JSON: the server's latest `output`, and at the end why it `ended` and which requests it `received`.
"""

import asyncio
import contextlib
import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil

MAKE_ROOM = b"!make room\n"
_HANDSHAKE = ("initialize", "server/discover")
_PING = b'{"jsonrpc":"2.0","id":"keeper","method":"ping"}\n'
_OUTPUT_BYTES = 64 * 1024
_OUTPUT_EVERY_S = 1
_LEAST_IDLE_S = 1  # So that a server is not stopped as idle between its handshake and its first call.
_GRACE_S = 1
_MAX_REQUEST_BYTES = 1 << 28
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36

Worker = asyncio.StreamWriter


@dataclass
class Request:
    worker: Worker
    method: str
    line: bytes
    offset: int | None = None
    """Where it starts in the server's input. None while it is held back."""


class Keeper:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan = plan
        self._workers: list[Worker] = []
        """The one that sent the latest request comes last."""
        self._connected_workers = 0
        self._requests: dict[str, Request] = {}
        self._handshakes: dict[str, dict[str, Any]] = {}
        """The server's answers to the handshake, which are repeated to every later worker."""
        self._initialized = False
        self._written = 0
        self._used_at = time.monotonic()
        self._pinged_at: float | None = None
        """When the server was pinged, after a call to it was given up. None again once it says anything."""
        self._output, self._reported = b"", b""
        self._exit_code: int | None = None
        self._ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._end, "stopped")
        loop.add_signal_handler(signal.SIGCHLD, self._reap)
        try:
            await self._start_server()
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            self._output = f"{error}\n".encode(errors="replace")
            self._end("not started")
        listener = socket.socket(fileno=self._plan["listener"])
        await asyncio.start_unix_server(self._serve, sock=listener, limit=_MAX_REQUEST_BYTES)
        while not (await asyncio.wait([self._ended], timeout=_OUTPUT_EVERY_S))[0]:
            self._report_output()
            self._end_if_stuck()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._plan["socket"])
        received = await self._stop_server() if self._ended.result() != "not started" else []
        os.close(self._plan["slot"])
        await self._say_goodbye(received)

    async def _start_server(self) -> None:
        loop, plan = asyncio.get_running_loop(), self._plan
        # The keeper holds the reading end too, to count afterwards what the server left unread.
        self._unread, writing = os.pipe()
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # Programs that the server leaves behind become the keeper's children.
        self._server = subprocess.Popen(  # noqa: ASYNC220 (asyncio would not reap the children that we inherit)
            plan["command"],
            cwd=plan["cwd"],
            env=plan["env"],
            stdin=self._unread,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
        self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(writing, "wb"))
        stdout, stderr = asyncio.StreamReader(plan["max_answer_bytes"]), asyncio.StreamReader()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdout), self._server.stdout)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stderr), self._server.stderr)
        self._readers = [asyncio.create_task(self._read_stdout(stdout)), asyncio.create_task(self._read_stderr(stderr))]

    async def _serve(self, reader: asyncio.StreamReader, worker: Worker) -> None:
        self._workers.insert(0, worker)
        self._connected_workers += 1
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while (line := await reader.readuntil()) != MAKE_ROOM:
                self._from_worker(worker, line)
            if not self._requests and time.monotonic() - self._used_at >= _LEAST_IDLE_S:
                self._end("stopped")
        self._connected_workers -= 1
        if self._workers == [worker]:
            self._end("stopped")
        if not self._ended.done():
            self._workers.remove(worker)
            worker.close()
            for request_id in [key for key, request in self._requests.items() if request.worker is worker]:
                self._give_up(request_id)

    def _from_worker(self, worker: Worker, line: bytes) -> None:
        message = json.loads(line)
        method = message.get("method")
        if method and "id" in message:
            self._workers.remove(worker)
            self._workers.append(worker)
            self._requests[message["id"]] = Request(worker, method, line)
            self._pass_on_requests()
        elif method == "notifications/cancelled":
            self._give_up(message["params"]["requestId"])
        elif method != "notifications/initialized" or not self._initialized:
            self._initialized |= method == "notifications/initialized"
            self._write(line)

    def _pass_on_requests(self) -> None:
        """Requests are held back from a server that seems stuck, so that they can safely go to the next one."""
        for request_id, request in list(self._requests.items()):
            if request.offset is not None:
                continue
            if answer := self._handshakes.get(request.method):
                del self._requests[request_id]
                _send(request.worker, json.dumps(answer | {"id": request_id}).encode() + b"\n")
            elif self._pinged_at is None and not self._repeats_handshake(request):
                request.offset = self._written
                self._write(request.line)

    def _repeats_handshake(self, request: Request) -> bool:
        passed_on = (other.method for other in self._requests.values() if other.offset is not None)
        return request.method in _HANDSHAKE and request.method in passed_on

    def _give_up(self, request_id: str) -> None:
        request = self._requests.get(request_id)
        if request is None or (request.offset is not None and request.method in _HANDSHAKE):
            return  # Other workers may be waiting for the answer to that handshake.
        del self._requests[request_id]
        if request.offset is not None:
            cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
            self._write(json.dumps(cancel).encode() + b"\n" + _PING)
            self._pinged_at = self._pinged_at or time.monotonic()

    def _write(self, line: bytes) -> None:
        if not self._ended.done():
            self._written += len(line)
            self._input.write(line)

    async def _read_stdout(self, stdout: asyncio.StreamReader) -> None:
        try:
            while line := await stdout.readline():
                self._from_server(line)
        except ValueError:
            self._end("too large")
        self._end("exited")

    def _from_server(self, line: bytes) -> None:
        try:
            message = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict) or "jsonrpc" not in message:
            self._add_output(line)  # Many servers print a banner or their log here.
            return
        line, self._pinged_at = line.rstrip() + b"\n", None
        if "method" in message:
            _send(self._addressee(message), line)
        elif request := self._requests.pop(str(message.get("id")), None):
            _send(request.worker, line)
            self._used_at = time.monotonic()
            with contextlib.suppress(OSError):
                os.utime(self._plan["socket"])  # Workers ask the server that has been idle longest to make room.
            if request.method in _HANDSHAKE and "result" in message:
                self._handshakes[request.method] = message
        self._pass_on_requests()

    def _addressee(self, message: dict[str, Any]) -> Worker | None:
        """The worker that gets a message from the server.

        Progress goes to the worker whose request it names, and anything else to the server's latest caller.
        """
        params = message.get("params")
        named = self._requests.get(str(params.get("progressToken"))) if isinstance(params, dict) else None
        request = named or next(reversed(self._requests.values()), None)
        return request.worker if request else next(reversed(self._workers), None)

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(_OUTPUT_BYTES):
            self._add_output(chunk)

    def _add_output(self, output: bytes) -> None:
        self._output = (self._output + output)[-_OUTPUT_BYTES:]

    def _report_output(self) -> None:
        # Only whole lines are reported, since half of a secret could not be masked.
        lines = self._output[: self._output.rfind(b"\n") + 1]
        if lines != self._reported and self._workers:
            self._reported = lines
            _send(self._workers[-1], _notice(output=lines.decode(errors="replace")))

    def _end_if_stuck(self) -> None:
        overdue = self._pinged_at is not None and time.monotonic() - self._pinged_at > self._plan["stuck_s"]
        if overdue and all(request.offset is None for request in self._requests.values()):
            self._end("stuck")

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._server.pid:
                    self._exit_code = self._server.returncode = os.waitstatus_to_exitcode(child[1])
                    self._end("exited")

    def _end(self, reason: str) -> None:
        if not self._ended.done():
            self._ended.set_result(reason)

    async def _stop_server(self) -> list[str]:
        """Stop the server: close its input, then send SIGTERM, then SIGKILL.

        Returns the ids of the unanswered requests that it may have started to read.
        """
        piped = self._written - self._input.get_write_buffer_size()
        self._input.abort()
        await _until(lambda: self._exit_code is not None)
        for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
            await _until(lambda: not psutil.Process().children())
        await asyncio.wait(self._readers, timeout=_GRACE_S)
        (unread,) = struct.unpack("i", fcntl.ioctl(self._unread, termios.FIONREAD, bytes(4)))
        return [key for key, each in self._requests.items() if each.offset is not None and each.offset < piped - unread]

    async def _say_goodbye(self, received: list[str]) -> None:
        await asyncio.sleep(0.01)  # Lets in a worker that connected before the server failed to start.
        output = self._output.decode(errors="replace")
        goodbye = _notice(output=output, ended=self._ended.result(), exit_code=self._exit_code, received=received)
        for worker in self._workers:
            _send(worker, goodbye)
        await _until(
            lambda: not self._connected_workers
        )  # A worker that wrote to a closed socket would lose the goodbye.
        await _until(lambda: not any(worker.transport.get_write_buffer_size() for worker in self._workers))


def _send(worker: Worker | None, line: bytes) -> None:
    if worker and not worker.is_closing():
        worker.write(line)


def _notice(**facts: Any) -> bytes:
    return b"!" + json.dumps(facts).encode() + b"\n"


async def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _GRACE_S
    while time.monotonic() < deadline:
        if condition():
            return
        await asyncio.sleep(0.01)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


async def _main() -> None:
    try:
        await Keeper(json.load(sys.stdin)).run()
    finally:
        os.killpg(0, signal.SIGKILL)  # The keeper leads its own process group, so this ends it and any straggler.


if __name__ == "__main__":
    asyncio.run(_main())
