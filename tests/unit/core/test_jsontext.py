import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid
from skills_app.core.values import jsontext
from tests.harness.json_values import json_values


@given(json_values)
def test_any_value_comes_back_as_it_was(value):
    assert json.loads(jsontext.encode(value)) == json.loads(jsontext.encode_checked(value)) == value


@given(json_values, st.booleans())
def test_text_is_read_as_the_standard_library_reads_it(value, ensure_ascii):
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=1)
    assert repr(jsontext.loads(text)) == repr(json.loads(text, parse_float=jsontext.read_number))


@pytest.mark.parametrize(
    ("text", "value"), [('"\\ud83d"', "\ud83d"), ("12345678901234567890123.0", 12345678901234567890123)]
)
def test_nothing_is_lost_in_reading(text, value):
    assert jsontext.loads(text) == value


@pytest.mark.parametrize(
    ("value", "spelled"),
    [
        ({"订单": [1, 2.0, None]}, '{"订单":[1,2.0,null]}'),
        ([2**64, -(2**63) - 1], "[18446744073709551616,-9223372036854775809]"),
        ("half \ud83d", '"half \\ud83d"'),
        ({1: True}, '{"1":true}'),
    ],
)
def test_spelling_is_compact_exact_and_readable(value, spelled):
    assert jsontext.dumps(value) == spelled


@pytest.mark.parametrize("default", [float("nan"), float("inf"), date(2027, 1, 2)])
def test_a_definition_never_turns_a_value_into_another(default):
    with pytest.raises(Invalid, match="only JSON values"):
        parse_definition({"name": "a", "description": "A.", "parameters": {"n": {"default": default}}})
