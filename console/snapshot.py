"""The worker's snapshot, for Django's views, which run in threads."""

from asgiref.sync import async_to_sync

from agents_app.live import snapshots
from agents_app.snapshot import Snapshot


def fresh_snapshot() -> Snapshot:
    return async_to_sync(snapshots.fresh)()
