"""The keyed digests that stand for subjects in a sample.

A digest's leading bits come from a quick hash. In a large crowd that is enough to leave most subjects out, so only the
rest need the slow hash.
"""

from collections.abc import Collection
from functools import cache

from mmh3 import mmh3_32_uintdigest as quick_hash

from skills_app.core.statistics.picks import DIGESTS
from skills_app.encryption import fingerprint

_QUICK_BITS = 16
_SLOW_VALUES = DIGESTS >> _QUICK_BITS


@cache
def _seed() -> int:
    return int(fingerprint("seed of samples")[:8], 16)


def digest(subject: str) -> int:
    leading = quick_hash(subject.encode("utf-8", "surrogatepass"), _seed()) >> (32 - _QUICK_BITS)
    return leading * _SLOW_VALUES + int(fingerprint(f"subject\n{subject}"), 16) % _SLOW_VALUES


def thinned(subjects: Collection[str], about: int) -> tuple[list[str], int]:
    """A sample of roughly `about` subjects, or all of them if there are no more, and its ceiling.

    The sample is exactly the subjects whose digests are below the ceiling.
    """
    if len(subjects) <= about:
        return list(subjects), DIGESTS
    leading = (about << _QUICK_BITS) // len(subjects) + 1
    seed, limit = _seed(), leading << (32 - _QUICK_BITS)
    kept = [subject for subject in subjects if quick_hash(subject.encode("utf-8", "surrogatepass"), seed) < limit]
    return kept, leading * _SLOW_VALUES
