"""Agents that keep calling through a fault, and retry as a careful application would."""

import asyncio
import itertools
import threading
import time
from collections import Counter
from dataclasses import dataclass

import aiohttp

from tests.harness.waiting import unique

GIVE_UP_S = 90


@dataclass
class Attempt:
    """One action that an agent wanted done once. `mark` is its Idempotency-Key, and goes downstream too."""

    skill: str
    mark: str
    began: float
    answer: dict | None = None


class Traffic:
    def __init__(self, urls, key, skills, callers=8, pause_s=0.02):
        self.urls, self.key, self.skills = itertools.cycle(urls), key, skills
        self.callers, self.pause_s = callers, pause_s
        self.attempts = []
        self.statuses = Counter()  # every HTTP status that a call got
        self.hang_up_after_s = None  # when set, each first try is abandoned after this long
        self._running = True
        self._thread = threading.Thread(target=asyncio.run, args=[self._run()], daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._running = False
        self._thread.join()

    def answers(self, since=0):
        return [attempt.answer for attempt in self.attempts[:] if attempt.answer and attempt.began > since]

    async def _run(self):
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector, headers={"Authorization": f"Bearer {self.key}"}) as http:
            await asyncio.gather(*(self._keep_calling(http, number) for number in range(self.callers)))

    async def _keep_calling(self, http, number):
        while self._running:
            number += 1
            attempt = Attempt(self.skills[number % len(self.skills)], unique(unique("mark")), time.monotonic())
            self.attempts.append(attempt)
            patience = self.hang_up_after_s or GIVE_UP_S
            while not await self._try(http, attempt, patience) and time.monotonic() < attempt.began + GIVE_UP_S:
                patience = GIVE_UP_S
                await asyncio.sleep(0.2)
            await asyncio.sleep(self.pause_s)

    async def _try(self, http, attempt, patience):
        request = {"json": {"skill": attempt.skill, "arguments": {"mark": attempt.mark}}}
        request |= {"headers": {"Idempotency-Key": attempt.mark}, "timeout": aiohttp.ClientTimeout(patience)}
        try:
            async with http.post(f"{next(self.urls)}/runtime/v1/calls", **request) as response:
                self.statuses[response.status] += 1
                if response.status == 200:
                    attempt.answer = await response.json()
                return response.status not in (409, 503)
        except (aiohttp.ClientError, TimeoutError):
            return False
