"""Pages are built a few at a time, and nothing can keep a turn."""

import asyncio

import pytest

from console.shared import taking_turns
from console.shared.taking_turns import AT_ONCE, TakingTurns


class Page:
    """One request, which stays in its view until the test lets it go on."""

    def __init__(self, turns, is_complete=True):
        self.began, self.may_answer, self.fails = False, asyncio.Event(), False
        self.messages = asyncio.Queue()
        self.messages.put_nowait({"type": "http.request", "more_body": not is_complete})
        self.task = asyncio.create_task(turns({"page": self}, self.messages.get, self.messages.put))


async def view(scope, receive, send):
    page = scope["page"]
    while (await receive())["more_body"]:
        pass
    page.began = True
    await page.may_answer.wait()
    if page.fails:
        raise ValueError
    await send({"type": "http.response.start"})
    await asyncio.Future()  # A download that is never read to its end.


async def begun(pages):
    for _ in range(10):
        await asyncio.sleep(0)
    return [page.began for page in pages]


@pytest.mark.parametrize("ending", ["answers", "fails", "is cancelled"])
def test_a_page_that_ends_in_any_way_lets_exactly_one_more_begin(ending, monkeypatch):
    monkeypatch.setattr(taking_turns, "LONGEST_TURN_S", 3600)

    async def scenario():
        turns = TakingTurns(view)
        pages = [Page(turns) for _ in range(AT_ONCE + 2)]
        assert await begun(pages) == [True] * AT_ONCE + [False, False]
        pages[0].fails = ending == "fails"
        if ending == "is cancelled":
            pages[0].task.cancel()
        else:
            pages[0].may_answer.set()
        assert await begun(pages) == [True] * AT_ONCE + [True, False]
        pages[0].task.cancel()
        await asyncio.gather(pages[0].task, return_exceptions=True)
        assert not (await begun(pages))[-1]

    asyncio.run(scenario())


def test_a_request_that_is_still_arriving_has_no_turn():
    async def scenario():
        turns = TakingTurns(view)
        slow = [Page(turns, is_complete=False) for _ in range(AT_ONCE)]
        assert await begun([*slow, Page(turns)]) == [False] * AT_ONCE + [True]

    asyncio.run(scenario())


def test_pages_that_never_end_keep_no_other_from_beginning(monkeypatch):
    monkeypatch.setattr(taking_turns, "LONGEST_TURN_S", 0)

    async def scenario():
        turns = TakingTurns(view)
        assert all(await begun([Page(turns) for _ in range(AT_ONCE + 1)]))

    asyncio.run(scenario())
