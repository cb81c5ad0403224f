"""Taking a turn in the writers' queue early, for code that reads something before it decides to write."""

from collections.abc import Iterator
from contextlib import contextmanager

from skills_app.changes.holding import watched_transaction
from skills_app.models import Store


@contextmanager
def writers_turn() -> Iterator[None]:
    """A transaction that holds the lock which every `change` takes. No other writer can start until it ends."""
    with watched_transaction():
        Store.objects.select_for_update().get()
        yield
