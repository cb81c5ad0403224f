import random

import pytest

from skills_app.core.watch.failing import Ending, Seen, error_summary, has_recovered, is_failing
from skills_app.core.watch.proof import Proof, is_enough

ENDINGS = {".": Ending.OK, "B": Ending.BROKEN, "D": Ending.DENIED, "R": Ending.REFUSED}


def calls(endings, gap_s=60, user=None):
    """Newest first. Each comes from another user, unless one is named for the failures."""
    return [Seen(ENDINGS[each], n * gap_s, user if user and each != "." else f"u{n}") for n, each in enumerate(endings)]


@pytest.mark.parametrize(
    ("seen", "failing"),
    [
        (calls("BBB...."), True),
        (calls("BB....."), False),
        (calls("DDDDD.."), True),
        (calls("RRRRR"), True),
        (calls("DDDDDDDD..", user="one"), False),
        (calls("RRRRRRRR", user="one"), False),
        (calls("DDDDD", user="one"), True),
        (calls("BBB" + "." * 97, gap_s=0.01), False),
        (calls("B.." * 33, gap_s=0.01), True),
        (calls("D...." * 20, gap_s=0.01), False),
        (calls("." * 20 + "B" * 80), False),
    ],
)
def test_what_counts_as_failing(seen, failing):
    assert is_failing(seen) is failing


@pytest.mark.parametrize("gap_s", [1, 60])
@pytest.mark.parametrize(("share", "most"), [(0.02, 0), (0.25, 5), (0.5, 3)])
def test_a_flaky_skill_does_not_flap(share, most, gap_s):
    chance, log, alerts, seen_at, since = random.Random(1), [], 0, None, 0
    for now in range(0, 600 * gap_s, gap_s):
        log.append((now, Ending.BROKEN if chance.random() < share else Ending.OK))
        seen = [Seen(ending, now - at) for at, ending in log[:-101:-1]]
        if is_failing(seen):
            if seen_at is None:
                alerts, since = alerts + 1, now
            seen_at = now
        elif seen_at is not None and has_recovered(
            [s for s in seen if s.age_s < now - since], now - seen_at, alerts - 1
        ):
            seen_at, log = None, []
    assert min(1, most) <= alerts <= most


@pytest.mark.parametrize(
    ("users", "correctable", "age_s", "others", "enough"),
    [
        ("aab", False, 0, "xyz", True),
        ("ab", False, 0, "", False),
        ("aaa", False, 60, "xyz", False),
        ("aaa", False, 0, "a", True),
        (["", "", ""], False, 0, "xyz", True),
        ("abc", True, 1, "", False),
        ("abc", True, 60, "", True),
        ("aaaaab", True, 60, "", False),
    ],
)
def test_what_counts_as_proof(users, correctable, age_s, others, enough):
    assert is_enough([Proof(user, correctable, age_s) for user in users], set(others)) is enough


def test_a_code_that_could_quote_a_user_is_not_passed_on():
    assert error_summary("No account for 13800138000", "") == error_summary("13800138000", "") == "EXECUTOR_ERROR"
