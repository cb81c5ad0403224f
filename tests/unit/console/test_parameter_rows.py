from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.web.forms.editor.parameter_rows import Row, rows_of, with_rows
from skills_app.core.errors import Invalid

SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "maximum": 12345678901234567890, "description": " The id\r\n"},
        "city": {"type": ["string", "null"], "enum": ["深圳, 广东", None]},
        "address": {"$ref": "#/$defs/Address"},
        "anything": True,
    },
    "required": ["city", "undeclared", "id"],
    "$defs": {"Address": {"type": "object"}},
}

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
children = st.booleans() | st.dictionaries(st.sampled_from(["type", "enum", "description", "items", "x"]), values)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text(max_size=4), children, max_size=4))
def test_adding_a_row_leaves_every_other_property_as_it_was(properties):
    schema = {"type": "object", "properties": properties}
    edited = with_rows(schema, [*rows_of(schema), Row(name="brand_new")])
    assert edited == {"type": "object", "properties": properties | {"brand_new": {"type": "string"}}}


def test_an_edit_changes_only_its_own_keyword():
    rows = rows_of(SCHEMA)
    rows[1] = replace(rows[1], description="Where")
    city = SCHEMA["properties"]["city"] | {"description": "Where"}
    assert with_rows(SCHEMA, rows) == SCHEMA | {"properties": SCHEMA["properties"] | {"city": city}}


def test_a_renamed_parameter_keeps_its_keywords_and_stays_required():
    rows = rows_of(SCHEMA)
    edited = with_rows(SCHEMA, [replace(rows[0], name="order_id"), *rows[1:]])
    assert edited["properties"]["order_id"] == SCHEMA["properties"]["id"]
    assert edited["required"] == ["city", "undeclared", "order_id"]


def test_a_removed_parameter_is_no_longer_required():
    edited = with_rows(SCHEMA, rows_of(SCHEMA)[1:])
    assert list(edited["properties"]) == ["city", "address", "anything"]
    assert edited["required"] == ["city", "undeclared"]


@pytest.mark.parametrize(
    ("kind", "typed", "meant"), [("string", "差旅，餐饮、 1,", ["差旅", "餐饮", "1"]), ("integer", "1, 2", [1, 2])]
)
def test_allowed_values_take_the_parameters_type(kind, typed, meant):
    assert with_rows({}, [Row(name="a", type=kind, choices=typed)])["properties"]["a"]["enum"] == meant


@pytest.mark.parametrize("row", [Row(name="id"), Row(description="Has no name")])
def test_a_repeated_or_missing_name_is_refused(row):
    with pytest.raises(Invalid):
        with_rows(SCHEMA, [*rows_of(SCHEMA), row])
