from hypothesis import given
from hypothesis import strategies as st

from agents_app.routing.index.tiers import Candidates, Tier, fill, within_budget

NAMES = list("abcdefghijklmnopqrstuvwxyz")
SOME = st.lists(st.sampled_from(NAMES), unique=True)


@given(st.permutations(NAMES), st.integers(0, 26), SOME, SOME, st.integers(-2, 30))
def test_the_list_keeps_its_promises(ranked, matches, recent, pulled, room):
    chosen = fill(Candidates(ranked, matches, recent, set(pulled)), room)

    assert len(chosen) <= max(room, 0)
    if room >= len(NAMES):
        assert set(chosen) == set(NAMES)
    elif room > 0:
        wanted = {*ranked[:matches], *recent, *pulled}
        assert set(chosen) <= wanted
        assert len(chosen) == min(room, len(wanted))
        kept = {*pulled, *recent[: room // 2]}
        if len(kept) <= room:
            assert kept <= set(chosen)
        if matches and len(kept) != room:
            assert ranked[0] in chosen


def test_a_large_group_leaves_a_quarter_to_the_best_matches():
    chosen = fill(Candidates(NAMES, 26, pulled=set(NAMES[10:])), 8)
    assert chosen == dict.fromkeys("ab", Tier.MATCH) | dict.fromkeys("klmnop", Tier.GROUP)


def test_a_skill_brings_its_prerequisite():
    chosen = fill(Candidates(NAMES, 26, requires=lambda name: ["z"] if name == "a" else []), 3)
    assert chosen == {"a": Tier.MATCH, "z": Tier.PREREQUISITE, "b": Tier.MATCH}


def test_a_costly_skill_leaves_its_tokens_to_the_next():
    assert within_budget("abc", {"a": 5, "b": 50, "c": 5}.get, 10) == ["a", "c"]
