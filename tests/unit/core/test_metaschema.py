"""`jsonschema` judges saved schemas and `jsonschema-rs` checks arguments, so the two must agree on both."""

import jsonschema
import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid
from skills_app.core.schema.checks import schema_problems
from skills_app.core.schema.metaschema import first_fault
from skills_app.core.schema.validator import Validator

DRAFTS = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "2019-09": jsonschema.Draft201909Validator,
    "2020-12": jsonschema.Draft202012Validator,
}
TYPES = ["string", "integer", "number", "boolean", "array", "object", "null"]
NAMES = st.sampled_from(["a", "b", "名"])
SOUND = [
    *({"type": name} for name in TYPES),
    *({bound: 1} for bound in ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxProperties")),
    *({"type": ["string", "null"]}, {"enum": [1, "a", None, [1]]}, {"const": {"a": 1}}, {"multipleOf": 0.5}),
    *({"required": ["a"]}, {"uniqueItems": True}, {"pattern": "^a"}, {"dependentRequired": {"a": ["b"]}}),
    *({"description": "d"}, {"default": {"type": 3}}, {"x-note": {"type": 3}}),
]
DOUBTFUL = [
    *(True, 3, None, [], {"type": "objekt"}, {"type": []}, {"type": ["null", "null"]}, {"title": 1}, {"enum": 1}),
    *({"required": "a"}, {"required": []}, {"required": ["a", "a"]}, {"minLength": -1}, {"multipleOf": 0}),
    *({"exclusiveMinimum": True}, {"exclusiveMinimum": True, "minimum": 0}, {"exclusiveMinimum": 0}),
    *({"anyOf": []}, {"allOf": {}}, {"not": [{}]}, {"items": [{}]}, {"properties": []}, {"examples": {}}),
]


def schemas(leaves):
    def around(inner):
        single = ["items", "additionalProperties", "unevaluatedProperties", "not", "contains", "if", "then", "else"]
        kinds = [
            (single, inner),
            (["anyOf", "oneOf", "allOf", "prefixItems"], st.lists(inner, min_size=1, max_size=2)),
            (["properties", "$defs", "definitions", "dependentSchemas"], st.dictionaries(NAMES, inner, max_size=2)),
        ]
        keyword = st.one_of(st.tuples(st.sampled_from(names), values) for names, values in kinds)
        return st.lists(keyword, min_size=1, max_size=2).map(dict)

    return st.recursive(st.sampled_from(leaves), around, max_leaves=4)


values = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.0, 2.5, 10**20, "", "a", "ba", "名"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize("draft", DRAFTS)
@given(schemas(SOUND + DOUBTFUL))
def test_judging_part_by_part_gives_both_libraries_verdict_on_the_whole(draft, schema):
    reference = DRAFTS[draft]
    valid = reference(reference.META_SCHEMA).is_valid(schema)
    assert (first_fault(schema, draft) is None) == valid
    if isinstance(schema, dict):
        assert jsonschema_rs.meta.is_valid({"$schema": reference.META_SCHEMA["$schema"], **schema}) == valid


@pytest.mark.parametrize("draft", ["draft-07", "2020-12"])
@settings(max_examples=60)
@given(schemas(SOUND), st.lists(values, min_size=3, max_size=3))
def test_both_libraries_accept_the_same_arguments(draft, schema, arguments):
    schema = {"$schema": DRAFTS[draft].META_SCHEMA["$schema"], **schema}
    assert schema_problems(schema) == []
    compiled, reference = Validator(schema), DRAFTS[draft](schema)
    assert [compiled.accepts(value) for value in arguments] == [reference.is_valid(value) for value in arguments]


def test_a_save_is_refused_in_the_words_of_jsonschema_with_the_place():
    rows = {"type": "array", "items": {"anyOf": [{"type": "null"}, {"type": "string", "minLength": -1}]}}
    with pytest.raises(Invalid) as refusal:
        parse_definition({"name": "a", "description": "A.", "parameters": {"rows": rows}})
    [problem] = refusal.value.fields["parameters"]
    assert "properties.rows.items.anyOf[1].minLength: -1 is less than the minimum of 0" in problem


def test_a_long_list_is_checked_to_its_end():
    names = [f"n{number}" for number in range(50_000)]
    assert schema_problems({"$schema": "http://json-schema.org/draft-04/schema#", "enum": [None, *names]}) == []
    assert "required" in schema_problems({"required": [*names, 1]})[0]
