"""Finds the keeper of a stdio server, or starts one.

Each keeper holds a lock on one of a fixed number of slot files. That limits the servers on the whole machine, and a
keeper that dies frees its slot by itself.
"""

import asyncio
import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from django.conf import settings

from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors import failures
from skills_app.executors.mcp.stdio import keeper

STUCK_S = 10
"""How long a server may leave a ping unanswered, after a call to it was given up."""
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR")
_LOOK_AGAIN_S = 0.05


async def reach_keeper(name: str, connection: UnsealedConnection) -> socket.socket:
    """A socket to the keeper with this name. If every slot is taken and no server is idle, it waits."""
    folder = _folder()
    while True:
        if turn := _locked(folder / "starting"):
            with turn:
                if reached := _connected(folder / f"{name}.sock") or _started(folder / f"{name}.sock", connection):
                    return reached
            if await _made_room(folder):
                continue
        await asyncio.sleep(_LOOK_AGAIN_S)


def _folder() -> Path:
    folder = Path(settings.RUN_DIR, "mcp")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _locked(path: Path) -> IO[bytes] | None:
    """The file, locked until it is closed. None if someone else has it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _connected(path: Path) -> socket.socket | None:
    reached = socket.socket(socket.AF_UNIX)
    reached.setblocking(False)
    try:
        reached.connect(str(path))
    except (FileNotFoundError, ConnectionRefusedError):
        reached.close()
        return None
    return reached


def _started(path: Path, connection: UnsealedConnection) -> socket.socket | None:
    """Start a keeper, and return a socket to it. None if no slot is free."""
    slots = (_locked(path.with_name(f"slot-{number}")) for number in range(settings.MAX_MCP_PROCESSES))
    if (slot := next(filter(None, slots), None)) is None:
        return None
    with slot, socket.socket(socket.AF_UNIX) as listener:
        path.unlink(missing_ok=True)
        listener.bind(str(path))
        listener.listen()
        process = subprocess.Popen(
            [sys.executable, "-P", keeper.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # It may outlive this process, and must not hold its pipes open.
            cwd="/",
            env=_inherited(*INHERITED, "PYTHONPATH", "LD_LIBRARY_PATH"),
            pass_fds=(listener.fileno(), slot.fileno()),
            start_new_session=True,
        )
        plan = _plan(connection) | {"socket": str(path), "listener": listener.fileno(), "slot": slot.fileno()}
        # Connect before the keeper gets its plan. A keeper ends when its last worker leaves, so one that never had a
        # worker would run for ever.
        reached = _connected(path)
    threading.Thread(target=_run_keeper, args=(process, plan), daemon=True).start()
    return reached


def _plan(connection: UnsealedConnection) -> dict[str, Any]:
    return {
        "command": [connection.command, *connection.args],
        "cwd": connection.cwd or (str(Path.home()) if Path.home().is_dir() else "/"),
        "env": _inherited(*INHERITED) | connection.env,
        "max_answer_bytes": failures.MAX_ANSWER_BYTES,
        "stuck_s": STUCK_S,
    }


def _inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _run_keeper(process: subprocess.Popen[bytes], plan: dict[str, Any]) -> None:
    """Give the keeper its plan, wait for it to end, and kill whatever it has left running.

    The plan holds secrets, so it goes through a pipe and not on the command line.
    """
    process.communicate(json.dumps(plan).encode())
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


async def _made_room(folder: Path) -> bool:
    """Stop the server that has been idle longest. A keeper that agrees says goodbye, and one that is busy hangs up."""
    for path in _longest_idle_first(folder):
        if reached := _connected(path):
            reader, writer = await asyncio.open_unix_connection(sock=reached)
            with contextlib.closing(writer), contextlib.suppress(OSError):
                writer.write(keeper.MAKE_ROOM)
                if await reader.read():
                    return True
    return False


def _longest_idle_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.sock"), key=_last_used)


def _last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
