import pytest
from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.definition.fields import Definition, parse_definition
from skills_app.core.definition.workflows import workflow_faults
from skills_app.core.errors import Refusal
from skills_app.core.formats import FORMATS, render_tool
from skills_app.core.schema.shapes import Shapes
from tests.harness.json_values import json_values

BARE = {"name": "order_query", "description": "Looks up an order."}
GET = {"type": "http", "connection": "erp", "path": "/orders"}


@pytest.mark.parametrize(
    ("fields", "defaults"),
    [
        ({}, ("query", "never", 5)),
        ({"executor": GET}, ("query", "never", 5)),
        ({"executor": GET | {"method": "post"}}, ("action", "always", 5)),
        ({"executor": GET | {"method": "POST"}, "kind": "query"}, ("query", "never", 5)),
        ({"executor": {"type": "mcp", "connection": "c", "tool": "t"}}, ("action", "always", 5)),
        ({"executor": {"type": "mcp", "connection": "c", "tool": "t", "read_only": True}}, ("query", "never", 5)),
        ({"executor": {"type": "workflow", "steps": [{"skill": "a"}]}}, ("query", "never", 60)),
    ],
)
def test_defaults_follow_the_executor(fields, defaults):
    definition = parse_definition(BARE | fields)
    assert (definition.kind, definition.confirmation_policy, definition.timeout_s) == defaults
    assert parse_definition(definition.authored()) == parse_definition(definition.data()) == definition


def test_a_query_that_becomes_a_post_needs_confirmation():
    authored = parse_definition(BARE | {"executor": GET}).authored()
    assert parse_definition(authored | {"executor": GET | {"method": "POST"}}).confirmation_policy == "always"


def test_a_flat_map_is_read_as_the_schema_that_it_means():
    flat = {"warehouse_id": {"description": "仓库编号", "required": True}, "type": {"required": False}}
    assert parse_definition(BARE | {"parameters": flat}).parameters == {
        "type": "object",
        "properties": {"warehouse_id": {"description": "仓库编号"}, "type": {}},
        "required": ["warehouse_id"],
    }


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "订单查询"}, "name"),
        ({"name": "a\n"}, "name"),
        ({"description": " "}, "description"),
        ({"descripton": "typo"}, "descripton"),
        ({"timeout_s": "5"}, "timeout_s"),
        ({"timeout_s": 0}, "timeout_s"),
        ({"parameters": {"type": "objekt"}}, "parameters"),
        ({"parameters": {"type": "array"}}, "parameters"),
        ({"bind": {"id": "model"}}, "bind"),
        ({"ask_user": ["amount"]}, "ask_user"),
        ({"confirmation_policy": "on_risk"}, "risk"),
        ({"risk": "amount > 5"}, "risk"),
        ({"rules": [{"check": "args.a <", "message": "m"}]}, "rules.0.check"),
        ({"executor": {"type": "shell"}}, "executor"),
        ({"executor": GET | {"url": "x"}}, "executor.url"),
        ({"executor": GET | {"path": "/{id}"}}, "executor.path"),
        ({"executor": GET | {"path": "https://other.example/"}}, "executor.path"),
        ({"executor": GET | {"path": "/a/%2e%2e/b"}}, "executor.path"),
        ({"parameters": {"id": {}}, "executor": GET | {"place": {"id": {"location": "path"}}}}, "executor.place"),
        (
            {"parameters": {"f": {}}, "executor": GET | {"place": {"f": {"location": "query", "style": "deepobject"}}}},
            "executor.place",
        ),
    ],
)
def test_a_fault_is_reported_beside_its_field(fields, field):
    with pytest.raises(Refusal) as refusal:
        parse_definition(BARE | fields)
    assert list(refusal.value.fields) == [field]


@given(st.dictionaries(st.sampled_from(sorted(Definition.model_fields)), json_values, max_size=2))
def test_any_input_gives_a_stable_definition_or_a_refusal(fields):
    try:
        definition = parse_definition(BARE | fields)
    except Refusal as refusal:
        assert refusal.message
    else:
        assert parse_definition(definition.data()) == definition


def test_a_field_of_a_lists_items_may_say_that_it_is_required():
    item = {"type": "object", "properties": {"sku": {"type": "string", "required": True}}}
    definition = parse_definition(BARE | {"parameters": {"rows": {"type": "array", "items": item}}})
    lifted = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
    assert definition.parameters["properties"]["rows"]["items"] == lifted


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("root", [{"$ref": "#/$defs/Ask"}, {"allOf": [{"$ref": "#/$defs/Ask"}]}])
def test_a_bound_argument_behind_a_reference_is_hidden(root, format):
    properties = {"customer_id": {"type": "string"}, "order": {"$ref": "#/$defs/Id"}}
    ask = {"type": "object", "properties": properties, "required": ["customer_id", "order"]}
    schema = root | {"$defs": {"Ask": ask, "Id": {"type": "integer"}}}
    definition = parse_definition(BARE | {"parameters": schema, "bind": {"customer_id": "user"}})
    shown = str(render_tool(definition, format))
    assert "customer_id" not in shown + str(definition.visible_parameters)
    assert "integer" in shown or format == "prompt"


@pytest.mark.parametrize("section", ["$defs", "definitions"])
def test_what_only_a_bound_argument_refers_to_is_hidden_with_it(section):
    properties = {"customer": {"$ref": f"#/{section}/Customer"}, "order": {"$ref": f"#/{section}/Id"}}
    schema = {"properties": properties, section: {"Customer": {"type": "string"}, "Id": {"type": "integer"}}}
    definition = parse_definition(BARE | {"parameters": schema, "bind": {"customer": "user"}})
    assert definition.visible_parameters == {
        "type": "object",
        "properties": {"order": {"$ref": "#/$defs/Id"}},
        "$defs": {"Id": {"type": "integer"}},
    }


def test_a_reference_to_a_bound_argument_still_resolves():
    properties = {"sender": {"type": "string", "maxLength": 9}, "recipient": {"$ref": "#/properties/sender"}}
    definition = parse_definition(BARE | {"parameters": {"properties": properties}, "bind": {"sender": "user"}})
    assert Shapes(definition.visible_parameters).root.child("recipient").types == {"string"}


@pytest.mark.parametrize(
    ("path", "fits"),
    [("$", True), ("$.total", True), ("items[0].id", True), ("@odata.count", True), ("$.totl", False)],
)
def test_a_workflow_may_map_every_path_that_its_runner_can_follow(path, fits):
    returns = {"properties": {"total": {}, "items": {"type": "array"}, "@odata.count": {}}}
    step = parse_definition(BARE | {"returns": returns, "executor": GET})
    executor = {"type": "workflow", "steps": [{"skill": step.name, "output_mapping": {path: "v"}}]}
    workflow = parse_definition(BARE | {"name": "flow", "executor": executor})
    assert (workflow_faults(workflow, {step.name: step}.get) == {}) is fits
