"""Collects a server's tools page by page, and stops even if the server never says that a page is the last."""

from contextvars import ContextVar
from typing import Any

from skills_app.core.values import jsontext

MAX_FRUITLESS_PAGES = 20


class Listing:
    def __init__(self) -> None:
        self.tools: dict[str, Any] = {}
        """Each tool under its own JSON, so that one that comes on several pages counts once."""
        self.cursor: str | None = None
        """The cursor for the next page. None before the first page and after the last."""
        self.answer: list[bytes] = []
        """The latest page as the server wrote it, in pieces."""
        self._cursors: set[str | None] = set()
        self._fruitless_pages = 0

    def add(self, tools: list[Any], next_cursor: Any) -> None:
        """Add one page.

        A page with no new tool ends the list if its cursor was seen before, or after many such pages.
        """
        known = len(self.tools)
        self.tools |= {jsontext.dumps(tool): tool for tool in tools}
        self._fruitless_pages = 0 if len(self.tools) > known else self._fruitless_pages + 1
        cursor = None if next_cursor is None else str(next_cursor)
        goes_round = self._fruitless_pages and cursor in self._cursors
        self.cursor = None if goes_round or self._fruitless_pages >= MAX_FRUITLESS_PAGES else cursor
        self._cursors.add(cursor)


current_listing: ContextVar[Listing | None] = ContextVar("current_listing", default=None)
