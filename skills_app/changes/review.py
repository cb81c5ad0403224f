"""The types that pass between the write transaction and review. Review itself is in `agents_app/review`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skills_app.changes.writes import Write


class NeedsReview(Exception):
    """These writes were undone, because a second person has to approve them. `review.requests.submit` asks for that.

    It is not a `Refusal`, so that no form shows it as the user's mistake. It rolls back every open transaction on its
    way up to the page or the API, which can then store the request.
    """

    def __init__(self, writes: Sequence[Write], effects: list[dict[str, Any]], teams: list[str]) -> None:
        super().__init__("This change needs review.")
        self.writes = writes
        self.effects = effects
        self.teams = teams
        """The teams that must approve."""


@dataclass(frozen=True)
class Approval:
    """Lets a transaction do exactly what a reviewer was shown."""

    request: int
    reviewer: str
    effects: list[dict[str, Any]]
    teams: list[str]
