"""The rule by which a folder and the console share one thing."""

from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.values.three_way import Fields, disagreements, reconcile

FIELDS = Fields({"enabled": True, "allowlist": [], "limit": None}, always=("enabled", "allowlist"), sets=("allowlist",))
VALUES = {
    "enabled": st.booleans(),
    "allowlist": st.lists(st.sampled_from("abcd"), unique=True),
    "limit": st.none() | st.integers(0, 2),
}
STORED, STATED = st.fixed_dictionaries(VALUES), st.fixed_dictionaries({}, optional=VALUES)


def remembered(stated):
    return reconcile(FIELDS, {}, stated, FIELDS.defaults).wanted


@given(STATED, STORED)
def test_an_unchanged_folder_changes_nothing(stated, stored):
    assert reconcile(FIELDS, remembered(stated), stated, stored).target == stored


@given(STATED, STATED, STORED, st.booleans())
def test_a_second_apply_changes_nothing(earlier, stated, stored, force):
    target, wanted = reconcile(FIELDS, remembered(earlier), stated, stored, force=force)
    assert reconcile(FIELDS, wanted, stated, target, force=force).target == target


@given(STATED, STATED, STORED)
def test_each_value_is_the_folders_if_it_changed_there_and_otherwise_the_stores(earlier, stated, stored):
    before, after = FIELDS.defaults | earlier, FIELDS.defaults | stated
    target = reconcile(FIELDS, remembered(earlier), stated, stored).target
    assert target["enabled"] == (stored if before["enabled"] == after["enabled"] else after)["enabled"]
    is_newly_stated = "limit" in stated and "limit" not in earlier
    assert target["limit"] == (after if is_newly_stated or before["limit"] != after["limit"] else stored)["limit"]
    for agent in "abcd":
        deciding = stored if (agent in before["allowlist"]) == (agent in after["allowlist"]) else after
        assert (agent in target["allowlist"]) == (agent in deciding["allowlist"])


@given(STATED, STATED, STORED)
def test_force_leaves_no_drift(earlier, stated, stored):
    target, wanted = reconcile(FIELDS, remembered(earlier), stated, stored, force=True)
    assert disagreements(FIELDS, wanted, target) == []


@given(STATED, STORED)
def test_the_first_apply_sets_what_is_stated_and_nothing_else(stated, stored):
    assert disagreements(FIELDS, stored | stated, reconcile(FIELDS, {}, stated, stored).target) == []
