"""Lets a worker build only a few pages at a time, so that a crowd in the console does not slow the agents.

Each page is built in a thread, and every busy thread competes with the event loop for Python's lock.
"""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

AT_ONCE = 2
# A request that takes longer is probably waiting for Postgres. It goes on, and the next one starts beside it.
LONGEST_TURN_S = 0.5


class TakingTurns:
    """For GET requests only. A change, such as switching a skill off, must never queue behind pages."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._turns = app, asyncio.Semaphore(AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        timer: asyncio.TimerHandle | None = None

        def end_turn() -> None:
            nonlocal timer
            if timer:
                timer.cancel()
                timer = None
                self._turns.release()

        async def receive_then_wait_for_turn() -> Message:
            """A turn begins only when the whole request is here, so a client cannot hold one by sending slowly."""
            nonlocal timer
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                await self._turns.acquire()
                timer = asyncio.get_running_loop().call_later(LONGEST_TURN_S, end_turn)
            return message

        async def end_turn_then_send(message: Message) -> None:
            end_turn()
            await send(message)

        try:
            await self._app(scope, receive_then_wait_for_turn, end_turn_then_send)
        finally:
            end_turn()
