import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.calls.clipping import clip
from skills_app.core.definition.fields import parse_definition
from skills_app.core.values.jsontext import dumps
from tests.harness.json_values import json_values


def definition(**fields):
    return parse_definition({"name": "s", "description": "d"} | fields)


def test_a_small_result_is_untouched():
    value = {"city": "深圳市", "id": 98765432109876543210}
    clipped = clip(definition(), value)
    assert (clipped.value, clipped.truncated, clipped.cuts) == (value, False, [])


def test_fields_and_labels_apply_to_each_item():
    value = {"rows": [{"sku": "A", "st": 3, "cost": 1}, {"sku": "B"}], "trace": "x", "total": 2}
    shown = definition(
        output_fields=["total", "rows.sku", "rows.st", "gone"], output_labels={"rows.st": "库存数量（件）"}
    )
    clipped = clip(shown, value)
    assert clipped.value == {"total": 2, "rows": [{"sku": "A", "库存数量（件）": 3}, {"sku": "B"}]}
    assert not clipped.truncated
    assert value["rows"][0]["st"] == 3


def test_a_label_never_replaces_another_field():
    assert clip(definition(output_labels={"st": "stock"}), {"st": 1, "stock": 2}).value == {"st": 1, "stock": 2}


@pytest.mark.parametrize("path", ["rows.id", "rows.*.id", "rows[].id", "$.rows[*].id"])
def test_each_item_may_be_spelled_out(path):
    assert clip(definition(output_fields=[path]), {"rows": [{"id": 1, "cost": 2}]}).value == {"rows": [{"id": 1}]}


def test_max_results_cuts_lists_and_says_where():
    clipped = clip(definition(max_results=2), {"rows": [1, 2, 3]})
    assert (clipped.value, clipped.truncated) == ({"rows": [1, 2]}, True)
    assert clipped.cuts == [(("rows",), 2, 3, "items")]


@pytest.mark.parametrize("emoji", ["😀", "👨‍👩‍👧‍👦", "🇨🇳"])
@pytest.mark.parametrize("lead", range(19_965, 19_980))
def test_an_emoji_at_the_limit_is_kept_whole_or_left_out(emoji, lead):
    clipped = clip(definition(), {"text": "a" * lead + emoji + "b" * 40_000, "id": 7})
    assert clipped.truncated
    assert 19_980 < len(dumps(clipped.value)) <= 20_000
    assert clipped.value["id"] == 7
    assert clipped.value["text"].strip("ab…") in ("", emoji)


def test_ten_thousand_rows_are_cut_between_rows_and_the_total_survives():
    rows = [{"id": number, "name": f"商品{number}"} for number in range(10_000)]
    clipped = clip(definition(), {"rows": rows, "total": 10_000})
    assert clipped.truncated
    assert 19_900 < len(dumps(clipped.value)) <= 20_000
    assert clipped.value == {"rows": rows[: len(clipped.value["rows"])], "total": 10_000}


def test_an_object_with_very_many_fields_keeps_its_first():
    clipped = clip(definition(max_chars=100), {f"k{number}": number for number in range(10_000)})
    assert list(clipped.value.items())[:3] == [("k0", 0), ("k1", 1), ("k2", 2)]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(json_values, st.integers(1, 30), st.integers(20, 600))
def test_any_result_becomes_valid_json_within_the_limit(part, times, limit):
    value = {"a": [part] * times, "b": part, "c": dumps(part) * times}
    clipped = clip(definition(max_chars=limit), value)
    assert len(dumps(clipped.value)) <= limit
    assert json.loads(dumps(clipped.value)) == clipped.value
    assert clipped.truncated == (clipped.value != value)
