"""Bounds the memory of large answers. A worker reads only a few at once for each agent, and the rest wait unread."""

import asyncio
from weakref import WeakValueDictionary

from msgspec import Struct

AT_ONCE = 4
FREE_BYTES = 1024 * 1024
"""This much of any answer is read without waiting."""

_places: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


class Room(Struct):
    """One job's permission to read a large answer. It takes one of its agent's AT_ONCE places when it needs one."""

    agent: str
    taken: asyncio.Semaphore | None = None
    is_given_up: bool = False

    async def wait_for(self, size: int) -> None:
        """A reader awaits this with the bytes that it holds so far."""
        if size > FREE_BYTES and not self.taken:
            places = _places.setdefault(self.agent, asyncio.Semaphore(AT_ONCE))
            await places.acquire()
            self.taken = places
            if self.is_given_up:  # The reader is a task that has outlived its job.
                self.give_up()

    def give_up(self) -> None:
        if self.taken:
            self.taken.release()
        self.taken, self.is_given_up = None, True
