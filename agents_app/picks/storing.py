"""Adding a worker's samples to the stored audiences, with as few writes as it can."""

import hashlib
import time

from agents_app import database
from agents_app.models import Audience
from agents_app.picks.spreading import Group
from skills_app.core.statistics.picks import Sample
from skills_app.core.values import jsontext

SAMPLE_SIZE = 4096
MAX_ROWS_AT_ONCE = 200
MAX_WAITING = MAX_REMEMBERED = 200_000
# A worker forgets what it has stored after this long, and so stores its regular subjects again. That marks their
# audiences as in use, which keeps them from being pruned.
REMEMBERED_S = 3600

# Rows are taken in order of key, so that two workers cannot deadlock.
_MERGE = f"""
    INSERT INTO {Audience._meta.db_table} AS old
        (key, versions, called, rollout, percent, arm, digests, ceiling, updated_at)
    SELECT *, now() FROM json_to_recordset(%s::json) AS new (
        key text, versions bigint[], called bool, rollout bigint, percent int, arm text,
        digests bigint[], ceiling bigint
    ) ORDER BY key
    ON CONFLICT (key) DO UPDATE SET updated_at = now(), (digests, ceiling) = (
        SELECT joined[:{SAMPLE_SIZE}], least(old.ceiling, excluded.ceiling, joined[{SAMPLE_SIZE + 1}]) FROM (
            SELECT coalesce(array_agg(DISTINCT digest ORDER BY digest), '{{}}') AS joined
            FROM unnest(old.digests || excluded.digests) AS digest WHERE digest < least(old.ceiling, excluded.ceiling)
        ) AS merged
    )
    RETURNING key, ceiling
"""


class Outbox:
    def __init__(self) -> None:
        self._waiting: dict[Group, Sample] = {}
        self._waiting_size = 0
        self._stored: dict[Group, Sample] = {}
        """Each audience's ceiling, and the digests that this worker has stored and need not send again."""
        self._stored_size, self._stored_since = 0, time.monotonic()

    def add(self, group: Group, sample: Sample) -> None:
        stored = self._stored.get(group, Sample())
        news = Sample.union([sample.without(stored), Sample(ceiling=stored.ceiling)])
        # A rollout's samples are never dropped, since losing some on one side would sway its verdict.
        has_room = self._waiting_size < MAX_WAITING or group.rollout
        if has_room and (news.digests or news.ceiling < stored.ceiling):
            self._waiting[group] = Sample.union([self._waiting.get(group, Sample()), news]).at_most(SAMPLE_SIZE)
            self._waiting_size += len(news.digests) + 1

    async def send(self) -> None:
        """Rollouts go first, and then whatever has waited longest."""
        first = sorted(self._waiting, key=lambda group: group.rollout is None)[:MAX_ROWS_AT_ONCE]
        sent = {_key(group): (group, self._waiting[group]) for group in first}
        rows = [
            {"key": key, **group._asdict(), "digests": list(sample.digests), "ceiling": sample.ceiling}
            for key, (group, sample) in sent.items()
        ]
        for row in await database.pool.query(_MERGE, [jsontext.dumps(rows)]) if rows else ():
            group, sample = sent[row["key"]]
            if self._waiting.get(group) is sample:
                del self._waiting[group]
            known = self._stored.get(group, Sample())
            self._stored[group] = Sample.union([known, sample, Sample(ceiling=row["ceiling"])])
            self._stored_size += len(sample.digests) + (1 if known.digests else len(group.versions))
        self._waiting_size = sum(len(sample.digests) + 1 for sample in self._waiting.values())
        if self._stored_size > MAX_REMEMBERED or time.monotonic() > self._stored_since + REMEMBERED_S:
            self._stored, self._stored_size, self._stored_since = {}, 0, time.monotonic()


def _key(group: Group) -> str:
    return hashlib.blake2b(jsontext.encode(list(group)), digest_size=16).hexdigest()
