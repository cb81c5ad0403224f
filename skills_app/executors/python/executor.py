"""The `python` executor: warm child processes, each holding one version's code and one call at a time."""

import asyncio
import contextlib
import os
import signal
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import IO, Any
from weakref import WeakValueDictionary

import psutil

from skills_app.core.calls.vocabulary import Report
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, Job, Listener, Output
from skills_app.executors.python.files import with_files
from skills_app.offload import threads

MAX_BUSY_PER_BUNDLE = 16
MAX_IDLE = 32
IDLE_S = 300
# A process that has grown by this much since its first call is taken to leak, and is replaced between two calls.
MAX_GROWTH_BYTES = 128 * 1024 * 1024
_MEASURE_EVERY_S = 0.02
# More than the log keeps of a raw result, so that a secret which is cut in half here is never shown.
MAX_PRINTED_BYTES = 1024 * 1024
_CHILD = str(Path(__file__).with_name("child.py"))
_LOAD = "load"  # The id of a process's first request, which only imports the code.
_INHERITED = ("PATH", "TZ", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR")

LoadFiles = Callable[[str], Awaitable[Mapping[str, bytes]]]


class Child:
    def __init__(
        self,
        bundle: str,
        process: asyncio.subprocess.Process,
        folder: tempfile.TemporaryDirectory[str],
        printed: IO[bytes],
    ) -> None:
        self.bundle = bundle
        self.process = process
        self._folder, self._printed = folder, printed
        self._first_size: int | None = None
        self._measured_at = 0.0

    @classmethod
    async def start(cls, bundle: str, files: Mapping[str, bytes]) -> "Child":
        folder = await asyncio.to_thread(_unpack, files)
        printed = tempfile.TemporaryFile("ab+", buffering=0)  # noqa: SIM115
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-u", "-X", "utf8", _CHILD),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=printed,
            cwd=folder.name,
            env=environment | {"HOME": folder.name},
            start_new_session=True,
            limit=failures.MAX_ANSWER_BYTES,
        )
        return cls(bundle, process, folder, printed)

    async def ask(self, request: dict[str, Any], listener: Listener | None = None) -> dict[str, Any]:
        """The answer, with what the code `printed` meanwhile. After a `Failure` the process must not be used again."""
        assert self.process.stdin and self.process.stdout
        self._printed.truncate(0)
        self.process.stdin.write(jsontext.encode(request) + b"\n")
        try:
            while True:
                line = await self.process.stdout.readuntil(b"\n")
                is_large = len(line) > LARGE_BYTES
                answer = await asyncio.to_thread(jsontext.loads, line) if is_large else jsontext.loads(line)
                if not isinstance(answer, dict) or "progress" not in answer:
                    break
                if listener and answer["id"] == request["id"]:  # A thread of an earlier call may still report.
                    listener.progress(Report(*answer["progress"]))
        except asyncio.LimitOverrunError:
            limit = failures.MAX_ANSWER_BYTES >> 20
            message = Text("The skill's code returned more than {limit} MB.", limit=limit)
        except (asyncio.IncompleteReadError, OSError):
            message = Text("The skill's code crashed with exit code {code}.", code=await self.process.wait())
        except ValueError as error:
            message = Text("The skill's code failed: {cause}", cause=str(error))
        else:
            if isinstance(answer, dict) and answer.get("id") == request["id"]:
                return answer | {"printed": self._take_printed(), "size": len(line)}
            # This answer may be another caller's result, so it is not even logged.
            message = Text("The skill's process answered out of turn, and was replaced.")
        raise failures.executor(message, self._take_printed().lstrip() or None, uncertain=request["id"] != _LOAD)

    def _take_printed(self) -> str:
        """What the code has printed, under a heading, to be appended to a raw result. Empty if it printed nothing."""
        text = os.pread(self._printed.fileno(), MAX_PRINTED_BYTES, 0).decode(errors="replace")
        self._printed.truncate(0)
        return text and f"\n\nPrinted:\n{text}"

    def has_leaked(self) -> bool:
        """Whether the process has grown too much. What its first call loaded, such as a model, does not count."""
        if time.monotonic() < self._measured_at + _MEASURE_EVERY_S:
            return False
        self._measured_at = time.monotonic()
        try:
            size = psutil.Process(self.process.pid).memory_info().rss
        except psutil.Error:
            return False
        self._first_size = self._first_size or size
        return bool(size - self._first_size > MAX_GROWTH_BYTES)

    def kill(self) -> None:
        """Kills the whole process group, so that programs which the skill started end too."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    async def clean_up(self) -> None:
        await self.process.communicate()
        self._printed.close()
        await asyncio.to_thread(self._folder.cleanup)


def _unpack(files: Mapping[str, bytes]) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="agent-skills-code-", ignore_cleanup_errors=True)
    root = Path(folder.name).resolve()
    for name, content in files.items():
        path = (root / name).resolve()
        if path.is_relative_to(root):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return folder


class PythonPool:
    def __init__(self, load_files: LoadFiles) -> None:
        self._load_files = load_files
        self._idle: dict[Child, asyncio.TimerHandle] = {}
        self._slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._ending: set[asyncio.Task[None]] = set()

    async def run(self, job: Job, connections: dict[str, Any]) -> Output:
        if job.bundle is None:
            raise failures.executor(Text("There is no executor.py."))
        slots = self._slots.setdefault(job.bundle, asyncio.Semaphore(MAX_BUSY_PER_BUNDLE))
        job.delivery.waited |= slots.locked()
        async with slots:
            child = self._take(job.bundle) or await self._start(job, job.bundle)
            try:
                await job.delivery.begin()
                answer = await child.ask(_request(job, connections), job.listener)
            except BaseException:
                self._end(child)
                raise
            if child.has_leaked():
                self._end(child)
            else:
                self._keep_idle(child)
        _raise_error(answer, job)
        result, files, printed = answer["result"], answer["files"], answer["printed"]
        if files:
            result, files = await threads.in_thread(job.caller.agent, with_files, result, files)
        raw = jsontext.dumps(result) + printed if printed else None
        if failure := failures.reported_failure(result):
            failure.raw, failure.files = raw or failure.raw, files
            raise failure
        return Output(result, raw, files=files, size=answer["size"])

    async def close(self) -> None:
        for child in list(self._idle):
            self._end(child)
        if self._ending:
            await asyncio.wait(self._ending, timeout=2)

    async def _start(self, job: Job, bundle: str) -> Child:
        """Start a process and import the code in it. If this fails, the call has certainly not run."""
        job.delivery.waited = True
        child = await Child.start(bundle, await self._load_files(bundle))
        try:
            _raise_error(await child.ask({"id": _LOAD, "timeout_s": job.definition.timeout_s}), job)
        except BaseException:
            self._end(child)
            raise
        return child

    def _take(self, bundle: str) -> Child | None:
        """The idle process that was used last, so that spare ones stay idle and end."""
        for child in reversed(self._idle):
            if child.bundle == bundle and child.process.returncode is None:
                self._idle.pop(child).cancel()
                return child
        return None

    def _keep_idle(self, child: Child) -> None:
        self._idle[child] = asyncio.get_running_loop().call_later(IDLE_S, self._end, child)
        if len(self._idle) > MAX_IDLE:
            self._end(next(iter(self._idle)))

    def _end(self, child: Child) -> None:
        timer = self._idle.pop(child, None)
        if timer:
            timer.cancel()
        # Do not kill a process that died while idle: another process may have its id by now.
        if not timer or child.process.returncode is None:
            child.kill()
        task = asyncio.create_task(child.clean_up())
        self._ending.add(task)
        task.add_done_callback(self._ending.discard)


def _raise_error(answer: dict[str, Any], job: Job) -> None:
    if "error" in answer:
        cause = failures.quoted(answer["error"], *job.connections.values())
        message = Text("The skill's code failed: {cause}", cause=cause)
        # Once `run` has begun, it may have acted before it raised.
        raise failures.executor(message, answer["trace"] + answer["printed"], uncertain=answer["id"] != _LOAD)


def _request(job: Job, connections: dict[str, Any]) -> dict[str, Any]:
    context = {
        "call_id": job.call_id,
        "agent": job.caller.agent,
        "user": job.caller.user,
        "conversation": job.caller.conversation,
        "context": dict(job.caller.context),
        "traceparent": "",
        "tracestate": "",
        **job.trace.headers(),
        "connections": connections,
    }
    return {"id": job.call_id, "params": job.arguments, "context": context, "timeout_s": job.definition.timeout_s}
