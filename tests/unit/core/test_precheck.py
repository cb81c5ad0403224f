import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.calls.precheck import Prechecker
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import Definition, parse_definition
from skills_app.core.schema.checks import schema_problems
from skills_app.core.schema.validator import Validator
from tests.harness.json_values import json_values

CALLER = Caller("shop", user="u1")
FIELDS = {
    "n": {"type": "integer"},
    "price": {"type": "number"},
    "flag": {"type": "boolean"},
    "text": {"type": "string"},
    "day": {"type": "string", "format": "date"},
    "ids": {"type": "array", "items": {"type": "integer"}},
    "either": {"type": ["string", "integer"]},
    "maybe": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
    "level": {"enum": [1, 2]},
}
NODE = {"type": "object", "properties": {"n": {"type": "integer"}, "next": {"$ref": "#/$defs/node"}}}
PARAMETERS = {"type": "object", "properties": FIELDS, "$defs": {"node": NODE}}


def checker(schema=None, **fields):
    definition = {"name": "s", "description": "d", "parameters": PARAMETERS | (schema or {})}
    return Prechecker(parse_definition(definition | fields))


def check(raw, schema=None, caller=CALLER, **fields):
    return checker(schema, **fields).check(raw, caller)


@pytest.mark.parametrize("raw", ["", " \n", None, "null", "{}"])
def test_nothing_is_an_empty_object_and_checked_as_usual(raw):
    assert check(raw).arguments == {}
    assert check(raw, {"required": ["n"]}).error.message == "`n` is required (an integer). Example: 1."


@pytest.mark.parametrize(
    ("raw", "repaired", "kind"),
    [
        (json.dumps('{"n": 1}'), {"n": 1}, "unwrapped"),
        ({"ids": "[1,2]"}, {"ids": [1, 2]}, "unwrapped"),
        ({"maybe": '{"n": "1"}'}, {"maybe": {"n": 1}}, "unwrapped"),
        ({"n": "12345"}, {"n": 12345}, "converted"),
        ({"n": "１２"}, {"n": 12}, "converted"),
        ({"n": "12.0"}, {"n": 12}, "converted"),
        ({"n": "98765432109876543210"}, {"n": 98765432109876543210}, "converted"),
        ({"price": "19.90"}, {"price": 19.9}, "converted"),
        ({"flag": "true"}, {"flag": True}, "converted"),
        ({"flag": "False"}, {"flag": False}, "converted"),
        ({"text": 123}, {"text": "123"}, "converted"),
        ({"level": "2"}, {"level": 2}, "converted"),
        ({"maybe": {"next": {"n": "3"}}}, {"maybe": {"next": {"n": 3}}}, "converted"),
        ({"n": None, "maybe": None}, {"maybe": None}, "null"),
        ({"maybe": {"n": None}}, {"maybe": {}}, "null"),
        ({"n": "1", "text": "[1]", "either": "7"}, {"n": 1, "text": "[1]", "either": "7"}, "converted"),
    ],
)
def test_lossless_repairs_are_made_and_logged(raw, repaired, kind):
    outcome = check(raw)
    assert outcome.status is None
    assert json.dumps(outcome.arguments) == json.dumps(repaired)
    assert outcome.repairs[0]["kind"] == kind


@pytest.mark.parametrize(
    "arguments",
    [
        {"n": "12.5"},
        {"n": True},
        {"n": "007"},
        {"n": "²"},
        {"n": "1,000"},
        {"price": "NaN"},
        {"flag": 1},
        {"text": 2.10},
        {"ids": "1"},
        {"ids": "[1,"},
        {"day": "2025-02-30"},
    ],
)
def test_what_would_lose_something_is_rejected_with_an_example(arguments):
    [name] = arguments
    outcome = check(json.dumps(arguments))
    assert (outcome.status, outcome.error.code, outcome.error.fields) == ("rejected", "INVALID_ARGUMENTS", [name])
    assert f"`{name}` must be" in outcome.error.message
    assert "Example:" in outcome.error.message
    assert "call again" in outcome.error.action
    assert outcome.arguments == arguments


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ('{"n": 1, "text": "ab', "cut off"),
        ('{"n": 1', "cut off"),
        ('{"n": NaN}', "NaN is not a JSON number"),
        ("{'n': 1}", "not JSON"),
        ("[1]", "not an array"),
        ('"hello"', "not a string"),
        ("[" * 100_000, "nested"),
    ],
)
def test_unreadable_arguments_are_never_completed(raw, cause):
    outcome = check(raw, {"required": ["n"]})
    assert (outcome.status, outcome.arguments) == ("rejected", None)
    assert cause in outcome.error.message
    assert 'Example: {"n":1}' in outcome.error.message


def test_null_for_a_required_field_is_rejected():
    assert "not null" in check({"n": None}, {"required": ["n"]}).error.message


def test_long_ids_and_odd_characters_pass_unchanged():
    outcome = check('{"n": 98765432109876543210, "text": "a\\u0000b\\ud800"}')
    assert (outcome.status, outcome.arguments) == (None, {"n": 98765432109876543210, "text": "a\0b\ud800"})


@pytest.mark.parametrize("schema", [{}, {"additionalProperties": False}, {"patternProperties": {"^x_": {}}}])
def test_an_undeclared_argument_is_dropped_and_the_model_told(schema):
    outcome = check({"n": 1, "is_admin": True}, schema)
    assert (outcome.status, outcome.arguments) == (None, {"n": 1})
    assert "is_admin" in outcome.notes[0]
    assert (outcome.repairs[0]["field"], outcome.repairs[0]["kind"]) == ("is_admin", "dropped")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": True},
        {"additionalProperties": {"type": "integer"}},
        {"patternProperties": {"^x_": {}}},
        {"anyOf": [{"properties": {"x_a": {}}}]},
    ],
)
def test_what_the_schema_admits_is_kept(schema, strict):
    outcome = check({"x_a": 1}, schema, strict=strict)
    assert (outcome.status, outcome.arguments) == (None, {"x_a": 1})


def test_strict_refuses_undeclared_arguments_at_any_depth():
    outcome = check({"is_admin": True, "maybe": {"role": "root"}}, {"additionalProperties": False}, strict=True)
    assert outcome.error.fields == ["is_admin", "maybe.role"]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("name", ["text", "customer_id"])
def test_a_bound_argument_is_the_real_user(name, strict):
    outcome = check({name: "victim"}, {"additionalProperties": False}, bind={name: "user"}, strict=strict)
    assert (outcome.status, outcome.arguments) == (None, {name: "u1"})
    assert outcome.repairs[0]["kind"] == "bound"


def test_a_bound_value_takes_the_declared_type():
    caller = Caller("shop", user="42", context={"org": {"id": 0}})
    outcome = check({}, caller=caller, bind={"n": "user", "price": "context.org.id", "text": "agent"})
    assert (outcome.arguments, outcome.repairs) == ({"n": 42, "price": 0, "text": "shop"}, [])


@pytest.mark.parametrize("bind", [{"text": "conversation"}, {"text": "context.tenant"}, {"n": "user"}])
def test_a_missing_or_unfit_source_is_the_applications_fault(bind):
    outcome = check({"text": "mine", "n": 1}, bind=bind)
    assert (outcome.status, outcome.error.code) == ("rejected", "MISSING_CONTEXT")


@pytest.mark.parametrize("arguments", [{}, {"text": None}, {"text": " \u3000"}])
def test_ask_user(arguments):
    outcome = check(
        arguments | {"n": 0, "flag": False}, {"required": ["text"]}, ask_user=["text", "n", "flag", "level"]
    )
    assert (outcome.status, outcome.error.code, outcome.error.fields) == ("needs_input", "ASK_USER", ["text", "level"])
    assert "one of [1,2]" in outcome.error.message


def test_rules_see_repaired_arguments_and_speak_in_the_authors_words():
    rules = [{"check": "args.n <= args.price && user == 'u1'", "message": "开始须早于结束。"}]
    assert check({"n": "9", "price": 10}, rules=rules).status is None
    assert check({"n": "11", "price": 10}, rules=rules).error.message == "开始须早于结束。"
    assert "`price` is needed" in check({"n": 1}, rules=rules).error.message


def test_a_rule_without_its_context_refuses():
    rules = [{"check": "args.n <= context.limit", "message": "Too much."}]
    assert check({"n": 1}, rules=rules).error.code == "MISSING_CONTEXT"
    assert check({"n": 1}, caller=Caller("shop", context={"limit": 1}), rules=rules).status is None


@pytest.mark.parametrize(
    ("value", "status"),
    [("a/b?c d", None), ("...", None), ("..", "rejected"), (".", "rejected"), ("", "rejected"), (None, "rejected")],
)
def test_a_path_argument_is_one_segment_or_rejected(value, status):
    place = {"text": {"location": "path", "name": "id"}}
    executor = {"type": "http", "connection": "erp", "path": "/orders/{id}", "place": place}
    assert check({"text": value}, executor=executor).status == status


CHECKER, VALIDATOR = checker(), Validator(PARAMETERS)
near_misses = st.sampled_from(["1", "true", "[1]", '{"n":"2"}', "2025-01-31", "1.5"])
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@seeded
@given(st.dictionaries(st.sampled_from(list(FIELDS)), near_misses | json_values, max_size=3))
def test_what_passes_is_valid_and_what_was_valid_is_untouched(arguments):
    before = copy.deepcopy(arguments)
    outcome = CHECKER.check(arguments, CALLER)
    assert arguments == before
    assert (outcome.status is None) == VALIDATOR.accepts(outcome.arguments)
    for name, value in arguments.items():
        if VALIDATOR.accepts({name: value}):
            # Where only integers are allowed, 1.0 is written as 1, and that is no repair.
            spell = repr if name in ("price", "flag", "text", "day") else lambda same: same
            assert spell(outcome.arguments[name]) == spell(value)
    if outcome.status is None:
        assert CHECKER.check(outcome.arguments, CALLER).repairs == []


@settings(max_examples=40)
@given(st.dictionaries(st.text(), json_values, min_size=1, max_size=3).map(json.dumps))
def test_json_cut_anywhere_is_rejected(text):
    assert {CHECKER.check(text[:end], CALLER).status for end in range(1, len(text))} == {"rejected"}


def test_no_schema_of_the_official_suite_crashes_the_precheck_or_has_a_valid_value_repaired(shared_data):
    checked = 0
    for file in sorted((shared_data / "json-schema-suite").glob("*.json")):
        for group in json.loads(file.read_text()):
            # Its own $id keeps a schema's references working one level down.
            inner = {"$id": "urn:example:x"} | group["schema"] if isinstance(group["schema"], dict) else group["schema"]
            schema = {"type": "object", "properties": {"x": inner}, "required": ["x"]}
            if schema_problems(schema) or file.stem in ("format", "vocabulary"):
                continue
            prechecker = Prechecker(Definition.parse({"name": "s", "description": "d", "parameters": schema}))
            for case in group["tests"]:
                outcome = prechecker.check({"x": case["data"]}, CALLER)
                assert (outcome.status is None and not outcome.repairs) == case["valid"], (group, case)
                checked += 1
    assert checked > 1000
