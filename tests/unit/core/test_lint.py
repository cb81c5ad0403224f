import pytest

from skills_app.core.definition.fields import parse_definition
from skills_app.core.lint.breaking_changes import breaking_changes
from skills_app.core.lint.wording import lint


def skill(description="When the user asks about stock, use this.", required=(), bind=None, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return parse_definition({"name": "stock", "description": description, "parameters": parameters, "bind": bind})


def codes(definition, tokens=50):
    return [finding.code for finding in lint(definition, tokens)]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("当用户询问某个商品是否有库存时，用于查询实时库存数量。", []),
        ("Looks up stock. Use this if the user names a product.", []),
        ("查订单", ["no_trigger"]),
        ("查询实时库存", ["no_trigger"]),
        ("Stock lookup.", ["no_trigger"]),
    ],
)
def test_a_description_needs_a_trigger(description, expected):
    assert codes(skill(description)) == expected


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": "string"}, ["no_meaning"]),
        ({"type": "string", "description": "The warehouse ID."}, ["no_meaning"]),
        ({"type": "string", "description": "仓库编号"}, ["no_example"]),
        ({"type": "array", "items": {"type": "string"}, "description": "Where to look"}, ["no_example"]),
        ({"type": "string", "description": "仓库编号，四位数字，如1001"}, []),
        ({"type": "string", "description": "Where to look", "enum": ["east", "west"]}, []),
        ({"type": "integer", "description": "Where to look"}, []),
        ({"type": "object", "description": "Where to look", "properties": {"city": {}}}, ["no_meaning"]),
    ],
)
def test_a_parameter_needs_a_meaning_and_a_format(schema, expected):
    assert codes(skill(warehouse_id=schema)) == expected


def test_bound_parameters_are_not_the_models_concern():
    assert codes(skill(customer={"type": "string"}, bind={"customer": "user"})) == []


def test_parameters_described_alike():
    def dates(first, second):
        return skill(start={"format": "date", "description": first}, end={"format": "date", "description": second})

    assert codes(dates("The date of the order", "Order date.")) == ["alike_parameters"]
    assert codes(dates("订单的日期", "订单日期")) == ["alike_parameters"]
    assert codes(dates("开始日期", "结束日期")) == []


def test_token_cost():
    assert codes(skill(), tokens=900) == ["costly"]


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        ({"type": "integer"}, {"type": "number"}, False),
        ({"type": "number"}, {"type": "integer"}, True),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, False),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, True),
        ({"maximum": 5}, {"maximum": 9}, False),
        ({"maximum": 9}, {"maximum": 5}, True),
        ({"type": "string"}, {"type": "string", "pattern": "^SO"}, True),
        ({"type": "array"}, {"type": "array", "items": {"type": "string"}}, True),
        ({"properties": {"a": {}}}, {"properties": {"a": {}}, "required": ["a"]}, True),
        ({"description": "old"}, {"description": "new"}, False),
    ],
)
def test_a_change_breaks_only_if_it_narrows(before, after, breaks):
    assert bool(breaking_changes(skill(x=before), skill(x=after))) == breaks


def test_added_and_removed_parameters():
    assert breaking_changes(skill(x={}), skill(x={}, y={})) == []
    messages = [finding.message for finding in breaking_changes(skill(x={}), skill(y={}, required=["y"]))]
    assert [message.values["name"] for message in messages] == ["y", "x"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({}, ["optional_in_path"]), ({"required": ["id"]}, []), ({"bind": {"id": "user"}}, [])],
)
def test_an_argument_in_the_path_should_be_required(fields, expected):
    written = skill(id={"type": "integer", "description": "The book."}, **fields).authored()
    executor = {"type": "http", "connection": "c", "path": "/books/{id}"}
    assert codes(parse_definition(written | {"executor": executor})) == expected
