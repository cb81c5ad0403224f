"""The worker's snapshot, for Django's views, which run in threads."""

from asgiref.sync import async_to_sync

from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot


def fresh_snapshot() -> Snapshot:
    return async_to_sync(snapshots.fresh)()
