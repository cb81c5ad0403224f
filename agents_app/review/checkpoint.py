"""The one place that decides whether a write waits for review. Every `change` passes through it.

It judges what a transaction has done to the store, and not which service did it. So no service, page or command has to
ask for review, and none can forget to.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet
from django.utils import timezone

from agents_app.models import ChangeRequest
from agents_app.review.effects import Comparison
from agents_app.review.state import State
from skills_app.accounts.actor import Kind
from skills_app.changes.review import NeedsReview
from skills_app.changes.transaction import Change, Stale
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.models import Team


@contextmanager
def checkpoint(edit: Change) -> Iterator[None]:
    """Raises, and so undoes the transaction, if what it did needs an approval that it does not have."""
    # An agent can write nothing but its own temporary skills, and does so while a user waits.
    reviewing = set() if edit.actor.kind is Kind.AGENT else teams_with_review()
    if not (reviewing or edit.approval):
        yield
        return
    before = State.read()
    yield
    comparison = Comparison(before, State.read(), edit.records)
    # The guard only takes things back, and the ramp only takes steps that were approved with its rollout.
    if edit.actor.kind is not Kind.GUARD:
        _judge(edit, comparison, reviewing)
    overtaken = ChangeRequest.objects.filter(subjects__overlap=comparison.touched())
    close(overtaken.exclude(id=edit.approval.request if edit.approval else 0), ChangeRequest.STALE)


def teams_with_review() -> set[str]:
    return set(Team.objects.filter(require_review=True).values_list("name", flat=True))


def close(requests: QuerySet[ChangeRequest], status: str, by: str = "", note: str = "") -> None:
    """Close those that still wait. Their writes are dropped, with any secrets in them."""
    waiting = requests.filter(status=ChangeRequest.WAITING)
    waiting.update(status=status, closed_by=by, closed_at=timezone.now(), note=note, change_set="")


def _judge(edit: Change, comparison: Comparison, reviewing: set[str]) -> None:
    effects = comparison.effects()
    teams = sorted({team for effect in effects if effect.widens for team in effect.teams} & reviewing)
    shown = [effect.model_dump() for effect in effects]
    if approval := edit.approval:
        if jsontext.dumps(shown) != jsontext.dumps(approval.effects) or not set(teams) <= set(approval.teams):
            raise Stale(Text("It would no longer do exactly what it shows."))
    elif teams and edit.writes:
        raise NeedsReview(edit.writes, shown, teams)
    elif teams:
        # Only a change set can be stored and applied later.
        raise Conflict(Text("This needs review, and cannot be held for it."), code="REVIEW_REQUIRED")
