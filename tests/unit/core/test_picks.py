"""Samples of subjects, and the test of whether a candidate is picked less."""

import random

import pytest

from skills_app.core.statistics.picks import DIGESTS, Sample, is_picked_less, picks


def test_samples_of_overlapping_crowds_count_each_subject_once():
    chance = random.Random(1)
    everyone = [chance.randrange(DIGESTS) for _ in range(60_000)]
    parts = [Sample(frozenset(part)).at_most(4096) for part in (everyone[:40_000], everyone[20_000:], everyone[:9])]
    strangers = [chance.randrange(DIGESTS) for _ in range(5000)]
    counted = picks(Sample.union(parts), Sample(frozenset(everyone[::4] + strangers)).at_most(4096))
    assert counted.estimated
    assert counted.offered == pytest.approx(60_000, rel=0.04)
    assert counted.share.low < 0.25 < counted.share.high < 0.28


@pytest.mark.parametrize(
    ("live", "candidate", "less"),
    [
        ((6, 6), (6, 0), True),
        ((11, 11), (1, 0), False),
        ((950, 300), (50, 0), True),
        ((500, 250), (500, 150), True),
        ((4000, 3600), (4000, 3300), False),  # Certain, but small.
        ((100, 0), (100, 0), False),
        ((100, 10), (100, 90), False),
        ((100, 90), (0, 0), False),
    ],
)
def test_only_a_clear_drop_counts(live, candidate, less):
    assert is_picked_less(live, candidate) is less


@pytest.mark.parametrize(("subjects", "percent", "calling"), [(12, 50, 1), (100, 25, 0.9), (400, 10, 0.3)])
def test_looking_after_every_event_seldom_finds_a_drop_that_is_not_there(subjects, percent, calling):
    chance = random.Random(subjects)

    def false_alarm():
        events = []
        for _ in range(subjects):
            side, offered_at = chance.random() < percent / 100, chance.random()
            events += [(offered_at, side, 0), (offered_at + chance.random(), side, 1)][
                : 1 + (chance.random() < calling)
            ]
        tallies = [[0, 0], [0, 0]]
        for _, side, kind in sorted(events):
            tallies[side][kind] += 1
            if is_picked_less(*tallies):
                return True
        return False

    assert sum(false_alarm() for _ in range(100)) <= 3
