"""Notes who was offered or called a skill.

A request only notes its subject in memory. Every few seconds, the worker adds its notes to the stored audiences.
"""

import asyncio
import logging
import time
from contextlib import suppress

from agents_app.background import chores
from agents_app.picks.spreading import Occasion, Subjects, WholeList, spread
from agents_app.picks.storing import Outbox
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unavailable

logger = logging.getLogger(__name__)

EVERY_S = 2.0
MAX_NOTES = 100_000
LONGEST_TURN_S = 0.002


class Notes:
    def __init__(self) -> None:
        self._noted: dict[Occasion, Subjects] = {}
        self._room = MAX_NOTES
        self._outbox = Outbox()

    def note(self, snapshot: Snapshot, caller: Caller, what: WholeList | tuple[Tool, ...] | Tool) -> None:
        """The caller was offered a whole list or several tools, or called one tool."""
        if self._room <= 0:
            return
        occasion = snapshot, caller.agent, what
        if (subjects := self._noted.get(occasion)) is None:
            subjects = self._noted[occasion] = {}
            self._room -= len(what) if isinstance(what, tuple) else 1
        self._room -= 1
        subjects[caller.subject] = caller.user

    def start(self) -> None:
        chores.spawn(self._keep_storing())

    async def store(self) -> None:
        noted, self._noted, self._room = self._noted, {}, MAX_NOTES
        turn_began = time.monotonic()
        for group, sample in spread(noted):
            self._outbox.add(group, sample)
            if time.monotonic() - turn_began > LONGEST_TURN_S:
                await asyncio.sleep(0)  # Let requests through.
                turn_began = time.monotonic()
        with suppress(Unavailable):  # The outbox keeps them for the next time.
            await self._outbox.send()

    async def _keep_storing(self) -> None:
        while True:
            await asyncio.sleep(EVERY_S)
            try:
                await self.store()
            except Exception:
                logger.exception("The subjects who were offered skills could not be stored")


notes = Notes()
