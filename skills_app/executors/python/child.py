"""Runs one version's `executor.py`, call after call, in a process of its own.

This file is started by its path and imports nothing of the server, so that it is quick and small.
Each message, in either direction, is one line of JSON, and an answer repeats its request's `id`. Reports of progress
may come before the answer.
"""

import binascii
import importlib
import json
import os
import re
import signal
import sys
import types
from collections.abc import Callable
from typing import Any

# A long decimal passes through `json` as a string that starts with this, which no user can guess.
_MARK = os.urandom(16).hex()
_MARKED = re.compile(f'"{_MARK}([^"]*)"')


class Context(dict[str, Any]):
    """Reads as `context["user"]` or as `context.user`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class CallContext(Context):
    def __init__(self, request: dict[str, Any], send: Callable[[bytes], None]) -> None:
        super().__init__(request["context"])
        self["connections"] = {name: Context(fields) for name, fields in self["connections"].items()}
        self._id, self._send = request["id"], send

    def progress(self, done: float | None = None, total: float | None = None, message: str = "") -> None:
        """Tell whoever follows the call how far it has come."""
        numbers = [None if number is None else float(number) for number in (done, total)]
        self._send(json.dumps({"id": self._id, "progress": [*numbers, str(message)]}, allow_nan=False).encode())


class WrittenNumber(float):
    """A number that a float would round. `str()` gives every digit, so `Decimal(str(number))` is exact."""

    text = ""

    def __repr__(self) -> str:
        return self.text or super().__repr__()


def _read_number(text: str) -> float:
    if len(text) <= 15 or repr(float(text)) == text:
        return float(text)
    number = WrittenNumber(text)
    number.text = text
    return number


def _write(request_id: str, result: Any) -> str:
    """An answer as JSON, with every digit of each `WrittenNumber`. Bytes go apart from the result, in base64."""
    files: list[str] = []
    text = json.dumps(_marked(result), allow_nan=False, default=lambda other: _marked(_plain(files, other)))
    text = _MARKED.sub(r"\1", text)
    return f'{{"id": {json.dumps(request_id)}, "result": {text}, "files": {json.dumps(files)}}}'


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _marked(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_marked(item) for item in value]
    return _MARK + value.text if isinstance(value, WrittenNumber) and value.text else value


class Skill:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._run: Callable[..., Any] | None = None
        self._takes_context = False
        self._loop: Any = None
        self.pid = os.getpid()

    def answer(self, request: dict[str, Any]) -> bytes:
        ran = False
        try:
            result = self._call(request) if self._run else self._load()
            ran = True
            return _write(request["id"], result).encode()
        except (Exception, SystemExit) as error:
            if os.getpid() != self.pid:
                raise  # This is a process that the skill forked, so let it end as it would in any program.
            import traceback

            trace = traceback.format_exc().replace(os.getcwd() + os.sep, "")
            # The model reads the cause. An exception from the skill's own code may quote a password, so the cause has
            # only its type, and its message is left in the trace.
            cause = f"{type(error).__name__}: {error}" if ran else type(error).__name__
            return json.dumps({"id": request["id"], "error": cause, "trace": trace}).encode()

    def _call(self, request: dict[str, Any]) -> Any:
        assert self._run
        context = CallContext(request, self._send)
        result = self._run(request["params"], context) if self._takes_context else self._run(request["params"])
        if not hasattr(result, "__await__"):
            return result
        if self._loop is None:
            import asyncio

            # One loop for every call, so that a client made at import time keeps working.
            self._loop = asyncio.new_event_loop()
        return self._loop.run_until_complete(result)

    def _load(self) -> bool:
        import inspect

        sys.path.insert(0, os.getcwd())
        # In its author's repository the file is skills/[DOMAIN/]NAME/executor.py, and may import as if it still were.
        for name in ("skills", "skills.domain", "skills.domain.current"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [os.getcwd()]
        run: Callable[..., Any] = importlib.import_module("skills.domain.current.executor").run
        parameters = list(inspect.signature(run).parameters.values())[1:2]
        self._takes_context = any(each.kind <= each.VAR_POSITIONAL for each in parameters)
        self._run = run
        return True


def _plain(files: list[str], value: Any) -> Any:
    import dataclasses
    import decimal
    import uuid

    if isinstance(value, bytes | bytearray | memoryview):
        files.append(binascii.b2a_base64(value, newline=False).decode())
        return {"\0file": len(files) - 1}
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | os.PathLike):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"run() returned a {type(value).__name__}, which is not a JSON value")


def main() -> None:
    # Move the pipes to other descriptors, so that print() and input() cannot disturb them. What the skill prints goes
    # where its errors go, which is a file that the server reads.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)

    def drop_pipes() -> None:
        os.dup2(nowhere, requests.fileno())
        os.dup2(nowhere, answers.fileno())

    # If a forked process kept the pipes open, the server would not notice this process's death.
    os.register_at_fork(after_in_child=drop_pipes)

    def send(line: bytes) -> None:
        answers.write(line + b"\n")  # One write, so that the lines of two threads do not mix.
        answers.flush()

    skill = Skill(send)
    for line in requests:
        request = json.loads(line, parse_float=_read_number)
        # The server kills a call that overruns. The alarm does it if the server was killed first.
        signal.alarm(int(request["timeout_s"]) + 5)
        answer = skill.answer(request)
        if os.getpid() != skill.pid:
            break  # A process that the skill forked has returned from `run`. Only the original one answers.
        signal.alarm(0)
        send(answer)
    # The server has gone. Exit at once, even if the skill left a thread running.
    os._exit(0)


if __name__ == "__main__":
    main()
