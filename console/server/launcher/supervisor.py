"""Runs child processes, restarts any that die or are stuck, and stops them together.

Children are forked once everything is imported, so they start at once and share most of their memory.
"""

import gc
import logging
import mmap
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path

from django.core.management import CommandError

from console.server.postgres import database

logger = logging.getLogger(__name__)

TICK_S = 0.1
RESTART_GAP_S = 1.0
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


class Pulse:
    """Shows that a child is not stuck.

    The child keeps setting one shared byte, and the supervisor keeps clearing it.
    """

    _UNWATCHED, _BEATEN, _SEEN = range(3)

    def __init__(self) -> None:
        self._byte = mmap.mmap(-1, 1)
        self._missed_ticks = 0

    def beat(self) -> None:
        self._byte[0] = self._BEATEN

    def rest(self) -> None:
        """Stop watching the child until its next beat, as while it starts or finishes its work."""
        self._byte[0] = self._UNWATCHED

    def silent_s(self) -> float:
        """The seconds since the last beat. Call it once in each tick.

        It counts ticks and does not read the clock, which would run on while the whole server is suspended.
        """
        state = self._byte[0]
        if state == self._BEATEN:
            self._byte[0] = self._SEEN
        self._missed_ticks = self._missed_ticks + 1 if state == self._SEEN else 0
        return self._missed_ticks * TICK_S


@dataclass
class Child:
    name: str
    run: Callable[[], object]
    grace_s: float = 5  # How long it has to stop before it is killed.
    stops_last: bool = False  # For a child that the others need while they finish their work.
    stuck_s: float = 60  # How long its pulse may be silent before it is replaced.
    pulse: Pulse = field(default_factory=Pulse)
    beats_itself: bool = False  # If false, a thread beats for it, which shows only that the process is running.
    process: BaseProcess | None = None
    started_at: float = 0

    def start(self) -> None:
        self.process = multiprocessing.get_context("fork").Process(
            name=self.name, target=self._main, args=[os.getpid()]
        )
        self.started_at = time.monotonic()
        self.pulse.rest()
        # Block these signals during the fork. The child starts with the supervisor's handler, which would swallow one.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _main(self, parent: int) -> None:
        with suppress(OSError):
            Path("/proc/self/comm").write_text(self.name)  # the name that `top` and `pstree` show on Linux
        os.setpgid(0, 0)  # Ctrl-C goes to the supervisor alone, which passes on one SIGTERM
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        threading.Thread(target=self._stop_with_parent, args=[parent], daemon=True).start()
        self.run()

    def _stop_with_parent(self, parent: int) -> None:
        """If the supervisor is killed with SIGKILL, its children must still stop, or they would keep the port."""
        while os.getppid() == parent:
            if not self.beats_itself:
                self.pulse.beat()
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(self.grace_s)
        os._exit(1)


class Supervisor:
    def __init__(self, children: list[Child]) -> None:
        self.children = children
        self.stopping = self.stop_at_once = False

    def run(self, each_tick: Callable[[], None] = lambda: None, on_stop: Callable[[], None] = lambda: None) -> None:
        for number in STOP_SIGNALS:
            # Under nohup, SIGHUP stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._request_stop)
        database.disconnect()
        gc.freeze()  # Otherwise each child's garbage collector would write to every shared page, and so copy it.
        try:
            while not self.stopping:
                self._revive()
                each_tick()
                time.sleep(TICK_S)
                self._revive_postgres()
        finally:
            on_stop()
            self._stop()

    def _request_stop(self, number: int, _: object) -> None:
        # Only a second Ctrl-C stops at once. SIGTERM can come twice by accident, as `make` and `timeout` forward it.
        self.stop_at_once |= self.stopping and number == signal.SIGINT
        self.stopping = True

    def _revive(self) -> None:
        multiprocessing.active_children()  # This also clears away any that ran just once, such as the demo's banner.
        for child in self.children:
            if not child.process:
                child.start()
            elif not child.process.is_alive() and time.monotonic() > child.started_at + RESTART_GAP_S:
                logger.warning("%s ended with status %s; restarting it.", child.name, child.process.exitcode)
                child.process.close()
                child.start()
            elif child.pulse.silent_s() > child.stuck_s:
                logger.warning("%s has been stuck for %.0f s; replacing it.", child.name, child.stuck_s)
                child.pulse.rest()
                child.process.kill()

    def _revive_postgres(self) -> None:
        if database.embedded and not self.stopping and not database.embedded.is_reachable():
            logger.warning("Postgres has gone; restarting it.")
            try:
                database.embedded.revive()
            except (CommandError, OSError) as error:
                logger.error("%s", error)
                time.sleep(RESTART_GAP_S)

    def _stop(self) -> None:
        """Let each child finish its work, unless Ctrl-C is pressed again."""
        if sys.stderr.isatty():
            with suppress(OSError):  # the terminal may have closed
                print("\nStopping once the calls in flight have ended. Ctrl-C again stops at once.", file=sys.stderr)
        for last in (False, True):
            self._stop_together([child for child in self.children if child.stops_last == last])

    def _stop_together(self, children: list[Child]) -> None:
        began = time.monotonic()
        running = [(child.process, began + child.grace_s) for child in children if child.process]
        for process, _ in running:
            process.terminate()
        while running := [(process, deadline) for process, deadline in running if process.is_alive()]:
            for process, deadline in running:
                if self.stop_at_once or time.monotonic() > deadline:
                    process.kill()
            time.sleep(0.02)
