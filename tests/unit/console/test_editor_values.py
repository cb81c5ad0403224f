"""The editor's rules for keeping a row's allowed values, and for combining two people's edits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.web.forms.editor.combining import combine
from console.web.forms.editor.parameter_rows import Row, one_line, rows_of, with_rows
from skills_app.core.errors import Invalid
from tests.harness.json_values import json_values


def schema(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def allowed(child, kind=None, more=""):
    """The enum after a row has been through a browser, with another type or more values."""
    [row] = rows_of(schema(x=child))
    edited = Row(row.original, "x", row.type if kind is None else kind, choices=one_line(row.choices + more))
    return with_rows(schema(x=child), [edited])["properties"]["x"]["enum"]


AWKWARD = st.sampled_from(
    ["", " a", "a, b", "甲、乙", "1", "null", "true", '"', '5" disk', "[a]", "a\nb", "\0", "\ud83d"]
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(AWKWARD | json_values, max_size=4), st.sampled_from([None, "string", "integer", ["string", "null"]]))
def test_adding_an_allowed_value_changes_no_other(values, kind):
    child = {"enum": values} | ({"type": kind} if kind else {})
    assert json.dumps(allowed(child, more="，new")) == json.dumps([*values, "new"])


def test_allowed_values_follow_a_new_type_and_quotes_must_match():
    assert allowed({"type": "string", "enum": ["1", "2"]}, "integer") == [1, 2]
    assert allowed({"type": "integer", "enum": [1, 2]}, "string") == ["1", "2"]
    assert allowed({"type": ["string", "null"], "enum": ["1"]}, more=', 2, null, "a, b"') == ["1", "2", None, "a, b"]
    with pytest.raises(Invalid, match="quotes"):
        allowed({"type": "string"}, more='"Washington, DC')


def rules(*checks):
    return {"rules": [{"check": check, "message": "No."} for check in checks]}


def steps(*skills):
    return {"executor": {"type": "workflow", "steps": [{"skill": skill} for skill in skills]}}


HTTP = {"type": "http", "connection": "erp"}


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "both"),
    [
        ({"tags": ["a"]}, {}, {"tags": ["a", "b"]}, {"tags": ["b"]}),
        ({"bind": {"a": "user"}}, {"bind": {"a": "user", "b": "agent"}}, {}, {"bind": {"b": "agent"}}),
        (rules("a", "b"), rules("A", "b"), rules("a", "b", "c"), rules("A", "b", "c")),
        (steps("a", "b"), steps("A", "b"), steps("a", "B"), steps("A", "B")),
        (
            {},
            {"parameters": schema("a", a={})},
            {"parameters": schema("b", b={})},
            {"parameters": schema(*"ab", a={}, b={})},
        ),
    ],
)
def test_edits_that_fit_together(base, mine, theirs, both):
    merged = combine(base, mine, theirs)
    assert ({name: merged.value[name] for name in both}, merged.clashes) == (both, [])


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "path"),
    [
        (rules("a"), rules("b"), rules("c"), "rules"),
        (steps("a", "b"), steps("b", "a"), steps("A", "b"), "executor.steps"),
        ({}, {"output_fields": ["a"]}, {"output_fields": ["b"]}, "output_fields"),
        ({"executor": HTTP}, {"executor": HTTP | {"path": "/a"}}, steps("a"), "executor"),
        ({"parameters": schema(a={})}, {"parameters": schema("a", a={})}, {}, "parameters.properties.a"),
    ],
)
def test_edits_that_clash_keep_mine(base, mine, theirs, path):
    merged = combine(base, mine, theirs)
    assert ({name: merged.value[name] for name in mine}, [".".join(c.path) for c in merged.clashes]) == (mine, [path])
