from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.values.merge import ABSENT, Clash, merge

nested = st.recursive(st.integers(0, 2), lambda inner: st.dictionaries(st.sampled_from("abc"), inner), max_leaves=8)


def test_edits_of_different_fields_are_both_kept_at_any_depth():
    base = {"executor": {"path": "/a", "method": "GET"}, "agents": {"one", "two"}, "title": "Old"}
    mine = {"executor": {"path": "/b", "method": "GET"}, "agents": {"one", "two", "three"}, "title": "Old"}
    theirs = {"executor": {"path": "/a", "method": "POST"}, "agents": {"two"}}

    merged = merge(base, mine, theirs)

    assert merged.value == {"executor": {"path": "/b", "method": "POST"}, "agents": {"two", "three"}}
    assert merged.clashes == []


def test_a_field_that_both_changed_is_a_clash():
    merged = merge({"a": {"b": 1, "c": 1}}, {"a": {"b": True, "c": 2}}, {"a": {"b": 3}})

    assert merged.clashes == [Clash(("a", "b"), True, 3), Clash(("a", "c"), 2, ABSENT)]


@given(nested, nested, nested)
def test_without_a_clash_it_does_not_matter_who_saves_first(base, mine, theirs):
    one, other = merge(base, mine, theirs), merge(base, theirs, mine)

    assert {clash.path for clash in one.clashes} == {clash.path for clash in other.clashes}
    assert one.clashes or one.value == other.value
