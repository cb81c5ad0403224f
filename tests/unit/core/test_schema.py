import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from skills_app.core.schema.checks import schema_problems
from skills_app.core.schema.validator import MAX_PROBLEMS, Validator
from tests.harness.json_values import json_values

REMOTE = "needs a schema from the suite's own server, and nothing is ever fetched"
EXCEPTIONS = {
    ("dynamicRef", "strict-tree schema, guards against misspelled properties"): REMOTE,
    ("dynamicRef", "tests for implementation dynamic anchor and reference link"): REMOTE,
    ("dynamicRef", "$ref and $dynamicAnchor are independent of order - $defs first"): REMOTE,
    ("dynamicRef", "$ref and $dynamicAnchor are independent of order - $ref first"): REMOTE,
    ("dynamicRef", "$ref to $dynamicRef finds detached $dynamicAnchor"): REMOTE,
    ("vocabulary", "schema that uses custom metaschema with with no validation vocabulary"): REMOTE,
}


def suite(shared_data):
    for file in sorted((shared_data / "json-schema-suite").glob("*.json")):
        for group in json.loads(file.read_text()):
            yield file.stem, group


def test_agrees_with_the_official_suite(shared_data):
    disagreements, checked = set(), 0
    for name, group in suite(shared_data):
        if schema_problems(group["schema"]):
            disagreements.add((name, group["description"]))
            continue
        # format.json expects formats to be ignored. The precheck enforces them on purpose.
        validator = Validator(group["schema"], formats=name != "format")
        for case in group["tests"]:
            checked += 1
            if (not validator.problems(case["data"])) != case["valid"]:
                disagreements.add((name, group["description"]))
    assert disagreements == EXCEPTIONS.keys()
    assert checked > 1000


def test_enforcing_formats_changes_only_the_suites_annotation_cases(shared_data):
    changed = [
        case["description"]
        for name, group in suite(shared_data)
        if name == "format"
        for case in group["tests"]
        if Validator(group["schema"]).accepts(case["data"]) != case["valid"]
    ]
    assert changed
    assert all("only an annotation" in description for description in changed)


def messages(schema, value):
    return [problem.message for problem in Validator({"properties": {"x": schema}}).problems({"x": value})]


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"type": "integer", "minimum": 5}, "a", "`x` must be an integer, not a string. Example: 5."),
        ({"format": "date"}, "2025-02-30", '`x` must be a valid date. Example: "2025-01-31".'),
        ({"enum": ["差旅", "餐饮"]}, "other", '`x` must be one of "差旅", "餐饮".'),
        ({"pattern": "^A\\d+$", "examples": ["A12"]}, "b", '`x` must match the pattern ^A\\d+$. Example: "A12".'),
        (
            {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            [],
            "`x` must be an integer or null, not an array. Example: 1.",
        ),
        ({"anyOf": [{"type": "null"}, {"type": "integer", "maximum": 0}]}, 3, "`x` must be at most 0. Example: 0."),
        (
            {"items": {"required": ["n"], "properties": {"n": {"type": "boolean"}}}},
            [{"n": True}, {}],
            "`x[1].n` is required (true or false). Example: true.",
        ),
    ],
)
def test_a_message_names_the_field_the_expectation_and_an_example(schema, value, message):
    assert messages(schema, value) == [message]


def test_a_tagged_union_is_explained_by_the_branch_with_that_tag():
    cat = {"properties": {"kind": {"const": "cat"}}}
    dog = {"properties": {"kind": {"const": "dog"}}, "required": ["breed", "age"]}
    assert messages({"oneOf": [cat, dog]}, {"kind": "dog"}) == ["`x.breed` is required.", "`x.age` is required."]


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\p{Han}+$", "深圳", "Shenzhen"),
        (r"^\d+$", "12", "１２"),
        (r"^[a-z]+$", "ab", "ab\n"),
        (r"^[\w-.]+$", "a-b.c_1", "深"),
        (r"^[^\d$]\$$", "a$", "1$"),
        (r"^(?=.*\d)[\u4e00-\u9fa5\d]+$", "深1", "深"),
    ],
)
def test_patterns_mean_what_the_specification_says(pattern, good, bad):
    assert not messages({"pattern": pattern}, good)
    assert messages({"pattern": pattern}, bad)


@pytest.mark.parametrize("pattern", ["^(a+)+$", "^(a|aa)+$", "(?=.*x)a"])
def test_a_pattern_that_would_never_finish_is_given_up(pattern):
    assert messages({"items": {"pattern": pattern}}, ["a" * 5000 + "b"] * 200)
    assert not messages({"pattern": "^a$"}, "a")


def test_problems_are_capped_and_found_far_into_a_long_list():
    assert len(messages({"items": {"type": "integer"}}, ["a"] * 100)) == MAX_PROBLEMS
    assert messages({"items": {"maximum": 9}}, [1] * 100_000 + [10])[0].startswith("`x[100000]` must be at most 9")


def test_numbers_are_exact():
    assert not messages({"multipleOf": 0.01}, 19.99)
    assert messages({"maximum": 10**22}, 10**22 + 1)


def test_a_lone_surrogate_is_one_character():
    assert not messages({"type": "string", "maxLength": 2, "pattern": "^a"}, "a\ud800")
    assert messages({"type": "string", "maxLength": 1}, "a\ud800")


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "definitions": {"id": {"type": "integer"}},
                "items": {"$ref": "#/definitions/id"},
            },
            [1],
            ["a"],
        ),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"$schema": "https://json-schema.org/draft-07/schema", "type": "integer"}, 1, "a"),
        ({"$schema": "http://json-schema.org/schema#", "type": "integer"}, 1, "a"),
        ({"items": [{"type": "string"}, {"type": "integer"}]}, ["a", 1], ["a", "b"]),
        ({"type": "integer", "format": "int64", "x-order": 1, "example": 3}, 1, "a"),
    ],
)
def test_schemas_as_people_have_them(schema, good, bad):
    assert schema_problems(schema) == []
    assert Validator(schema).problems(good) == []
    assert Validator(schema).problems(bad)


def nested(depth):
    return {"properties": {"a": nested(depth - 1)}} if depth else {}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"properties": {"a": {"type": "objekt"}}}, "properties.a.type: objekt is not a type"),
        ({"$defs": {"unused": {"$ref": "#/$defs/gone"}}}, "#/$defs/gone points to nothing"),
        ({"$ref": "https://example.invalid/a.json"}, "never fetched"),
        ({"pattern": "("}, "not a regular expression"),
        ({"required": "a"}, "required"),
        ({"allOf": [{"$ref": "#"}]}, "leads back to itself"),
        ({"$ref": "#/x", "x": {"allOf": 3}}, "JSON Schema"),
        (nested(41), "nested at most 40"),
        ([], "JSON Schema"),
    ],
)
def test_an_unusable_schema_is_refused_with_the_cause(schema, cause):
    assert cause in " ".join(schema_problems(schema))


LEAVES = [True, False, {"minimum": 0}, {"maxLength": 2}, {"enum": [1, "a", None]}, {"required": ["a"]}, {"minItems": 1}]
LEAVES += [{"type": name} for name in ("string", "integer", "number", "boolean", "array", "object", "null")]
schemas = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.dictionaries(st.sampled_from(["items", "additionalProperties", "not", "contains"]), inner, max_size=2)
        | st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=3))
    ),
    max_leaves=6,
)


@given(schemas, json_values)
def test_agrees_with_the_jsonschema_package(schema, value):
    assert (not Validator(schema).problems(value)) == Draft202012Validator(schema).is_valid(value)
