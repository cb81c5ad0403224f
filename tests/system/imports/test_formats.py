"""Each provider gets a form that it accepts, and the precheck still uses the original."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid
from skills_app.core.formats import FORMATS, losses, render_tool, restore_arguments
from tests.harness.clients import expect
from tests.harness.imports.files import check_for_every_provider, offered
from tests.harness.imports.provider_rules import PROVIDERS, check_tool

TEXT = {"type": "string"}
PLAIN = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "description": "订单号", "pattern": "^A[0-9]+$"},
        "sizes": {"type": "array", "items": {"type": "integer", "minimum": 1}},
        "state": {"type": "string", "enum": ["open", "paid"]},
    },
    "required": ["id"],
}
NODE = {"type": "object", "properties": {"id": TEXT, "parent": {"$ref": "#/$defs/Node"}}, "required": ["id"]}
AWKWARD = {
    "recursion": {"properties": {"node": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": NODE}},
    "root recursion": {"properties": {"next": {"$ref": "#"}}},
    "root reference": {"$ref": "#/definitions/A", "definitions": {"A": {"properties": {"a": TEXT}}}},
    "reference to a property": {"properties": {"a b": TEXT, "c": {"$ref": "#/properties/a%20b"}}},
    "anchor": {"properties": {"a": {"$ref": "#it"}}, "$defs": {"A": {"$anchor": "it", "type": "string"}}},
    "list of itself": {
        "properties": {"a": {"$ref": "#/$defs/L"}},
        "$defs": {"L": {"type": "array", "items": {"$ref": "#/$defs/L"}}},
    },
    "const": {"properties": {"a": {"const": 7}, "b": {"const": "x"}, "c": {"const": None}}},
    "root anyOf": {"anyOf": [{"properties": {"a": TEXT}, "required": ["a"]}, {"properties": {"b": TEXT}}]},
    "allOf": {"allOf": [{"properties": {"a": TEXT}}, {"properties": {"a": {"minLength": 1}}, "required": ["a"]}]},
    "no items": {"properties": {"a": {"type": "array"}, "b": {"type": ["array", "null"], "items": True}}},
    "old tuple": {"properties": {"a": {"type": "array", "items": [TEXT, {"type": "integer"}]}}},
    "draft 4": {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "properties": {"a": {"type": "integer", "minimum": 0, "exclusiveMinimum": True}},
    },
    "untyped": {"properties": {"a": {"description": "Anything."}, "b": True}},
    "free-form": {"properties": {"a": {"type": "object"}, "b": {"type": "object", "additionalProperties": TEXT}}},
    "names": {"properties": {"filter[x]": TEXT, "filter_x": TEXT, "仓库": TEXT, "2nd": TEXT, "n" * 70: TEXT}},
    "long enum": {"properties": {"a": {"enum": [f"v{n}" for n in range(1001)]}}},
}


def define(parameters, **fields):
    return parse_definition({"name": "s", "description": "Does it.", "parameters": parameters, **fields})


def parameters_for(provider, definition):
    tool = render_tool(definition, provider)
    tool = tool.get("function", tool)
    return next(tool[key] for key in ("parameters", "input_schema", "inputSchema") if key in tool)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_plain_schema_is_unchanged(provider):
    assert parameters_for(provider, define(PLAIN)) == PLAIN
    assert losses(define(PLAIN)) == []


@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_schema_suits_every_provider(case):
    check_for_every_provider({"name": "s", "description": "d", "parameters": {"type": "object", **AWKWARD[case]}})


@pytest.mark.parametrize(
    ("provider", "parameters"),
    [
        ("openai", {"type": "object", "anyOf": [{}]}),
        ("anthropic", {"type": "object", "properties": {"a b": TEXT}}),
        ("gemini", {"type": "object", "properties": {"a": {"const": 1}}}),
    ],
)
def test_the_rules_refuse_an_unconverted_schema(provider, parameters):
    tool = copy.deepcopy(render_tool(define(PLAIN), provider))
    tool.get("function", tool)["input_schema" if provider == "anthropic" else "parameters"] = parameters
    with pytest.raises(AssertionError):
        check_tool(provider, tool)


def test_strict_mode_makes_optional_fields_nullable():
    tool = render_tool(define(PLAIN, strict=True), "responses")
    accepts = Draft202012Validator(tool["parameters"]).is_valid
    assert tool["strict"] is True
    assert accepts({"id": "A1", "sizes": None, "state": None}) and accepts({"id": "A1", "sizes": [1], "state": "paid"})
    assert not accepts({"id": None, "sizes": None, "state": None}) and not accepts({"id": "A1"})


def test_a_free_form_object_leaves_strict_mode_and_the_author_is_told():
    definition = define(AWKWARD["free-form"], strict=True)
    assert render_tool(definition, "responses")["strict"] is False
    assert "offered without it" in " ".join(losses(definition))


def test_gemini_is_told_in_words_what_its_schema_cannot_say():
    definition = define({"properties": {"n": {"type": "integer", "enum": [1, 2], "exclusiveMinimum": 0}}})
    shown = parameters_for("gemini", definition)["properties"]["n"]
    assert shown == {"type": "integer", "minimum": 1, "description": "(enum: [1,2])"}
    assert losses(definition) == ["Gemini cannot express enum. The precheck still enforces it."]


def test_references_that_multiply_are_cut_short_for_gemini():
    levels = {f"L{n}": {"properties": {key: {"$ref": f"#/$defs/L{n + 1}"} for key in "abcd"}} for n in range(18)}
    definition = define({"properties": {"a": {"$ref": "#/$defs/L0"}}, "$defs": levels | {"L18": TEXT}})
    assert len(json.dumps(render_tool(definition, "gemini"))) < 100_000
    assert "outer levels" in " ".join(losses(definition))


def test_a_bound_argument_stays_hidden_even_when_another_refers_to_it():
    schema = {"properties": {"owner": {"type": "integer"}, "friend": {"$ref": "#/properties/owner"}}}
    shown = parameters_for("gemini", define(schema, bind={"owner": "user"}))
    assert shown["properties"] == {"friend": {"type": "integer"}}


def test_a_long_description_is_cut_for_openai_but_keeps_its_prerequisite():
    definition = define(PLAIN, description="word " * 400, requires=["login"])
    told = render_tool(definition, "openai")["function"]["description"]
    assert len(told) <= 1024 and "login" in told
    assert render_tool(definition, "anthropic")["description"] == definition.visible_description


def test_aliases_are_mapped_back_at_any_depth_but_not_in_a_free_form_map():
    row = {"properties": {"unit-price": TEXT}}
    schema = {"properties": {"rows": {"items": {"anyOf": [row, TEXT]}}, "labels": {"type": "object"}}}
    sent = {"rows": [{"unit_price": "1"}, {"unit-price": "2"}], "labels": {"unit_price": "3"}}
    restored = restore_arguments(define(schema), sent)
    assert restored == {"rows": [{"unit-price": "1"}, {"unit-price": "2"}], "labels": {"unit_price": "3"}}


@given(st.lists(st.text(max_size=80), min_size=1, max_size=6, unique=True), st.sampled_from(["anthropic", "gemini"]))
def test_any_argument_names_come_back(names, provider):
    definition = define({"type": "object", "properties": dict.fromkeys(names, TEXT)})
    check_tool(provider, render_tool(definition, provider))
    sent = dict(zip(parameters_for(provider, definition)["properties"], names, strict=True))
    assert restore_arguments(definition, sent) == {name: name for name in names}


def _containers(inner):
    objects = st.fixed_dictionaries(
        {"properties": st.dictionaries(st.sampled_from(["a", "b", "x-y", "名"]), inner, max_size=3)},
        optional={"required": st.sampled_from([["a"], ["a", "b"]]), "additionalProperties": inner},
    )
    combined = st.dictionaries(
        st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems"]), st.lists(inner, min_size=1, max_size=3), max_size=2
    )
    arrays = st.fixed_dictionaries({"type": st.just("array")}, optional={"items": inner})
    return objects | combined | arrays | st.builds(dict.__or__, objects, combined)


LEAVES = [
    *(True, False, {}, TEXT, {"type": "null"}, {"type": ["integer", "string", "null"]}, {"const": {"a": 1}}),
    *({"enum": [1, "a", None]}, {"enum": [""]}, {"type": "number", "exclusiveMinimum": 0}, {"format": "uri"}),
    *({"$ref": "#/$defs/D"}, {"$ref": "#/$defs/D", "description": "D."}, {"$ref": "#"}, {"not": TEXT}),
]
SCHEMAS = st.recursive(st.sampled_from(LEAVES), _containers, max_leaves=8)


@settings(max_examples=120)
@given(_containers(SCHEMAS), SCHEMAS)
def test_any_valid_schema_suits_every_provider_and_is_left_as_it_was(root, shared):
    data = {"name": "s", "description": "d", "parameters": {**root, "type": "object", "$defs": {"D": shared}}}
    before = copy.deepcopy(data)
    try:
        definition = parse_definition(data)
    except Invalid:
        return  # references that only lead to each other
    check_for_every_provider(data)
    again = parse_definition(before)
    assert [render_tool(definition, name) for name in FORMATS] == [render_tool(again, name) for name in FORMATS]
    assert data == before


def test_a_call_in_geminis_names_reaches_the_downstream_in_the_real_ones(agent, make_skill, downstream):
    schema = {
        "properties": {"filter[x]": TEXT, "id": TEXT},
        "oneOf": [{"required": ["filter[x]"]}, {"required": ["id"]}],
    }
    name = make_skill(parameters=schema, executor=downstream.executor("/find"))
    [tool] = offered(agent, [name], "gemini")["tools"]
    assert list(tool["parameters"]["properties"]) == ["filter_x", "id"]
    assert agent.call(name, {"filter_x": "red"})["status"] == "ok"
    assert dict(downstream.requests[0].query) == {"filter[x]": "red"}
    assert agent.call(name, {"filter_x": "red", "id": "1"})["status"] == "rejected"


def test_the_prompt_format_has_one_line_a_skill(agent, make_skill):
    name = make_skill(description="Finds an order.\nUse it first.", tags=["orders", "售后"])
    prompt = offered(agent, [name], "prompt")["prompt"]
    assert "ask the user" in prompt
    assert prompt.splitlines()[-1] == f"- {name}: Finds an order. Use it first. [orders, 售后]"


def test_saving_tells_the_author_what_was_lost(api, unique):
    written = {"name": unique("lossy"), "description": "d", "parameters": AWKWARD["root anyOf"]}
    assert "anyOf" in str(expect(api.post("/skills", json=written), 201)["warnings"])
    version = api.post(f"/skills/{written['name']}/versions", json={"parameters": AWKWARD["recursion"]})
    assert "Gemini" in str(expect(version, 201)["warnings"])
