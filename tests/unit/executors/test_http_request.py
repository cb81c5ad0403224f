"""Where each argument goes. The expected strings are those of the OpenAPI specification's style table."""

from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.definition.fields import parse_definition
from skills_app.executors.base import Failure
from skills_app.executors.http.request import build_request

LIST, OBJECT = ["blue", "black"], {"R": 100, "G": 200}


def build(arguments, path="/x", bind=None, declared=None, **executor):
    definition = parse_definition(
        {
            "name": "skill",
            "description": "d",
            "parameters": {"type": "object", "properties": {name: {} for name in declared or arguments}},
            "bind": bind,
            "executor": {"type": "http", "connection": "c", "path": path, **executor},
        }
    )
    return build_request(definition, definition.executor, arguments)


@pytest.mark.parametrize(
    ("style", "explode", "value", "expected"),
    [
        (None, None, LIST, "color=blue&color=black"),
        ("form", False, LIST, "color=blue,black"),
        ("form", True, OBJECT, "R=100&G=200"),
        ("form", False, OBJECT, "color=R,100,G,200"),
        ("spaceDelimited", None, LIST, "color=blue black"),
        ("pipeDelimited", None, LIST, "color=blue|black"),
        ("deepObject", True, OBJECT, "color[R]=100&color[G]=200"),
        ("json", None, LIST, 'color=["blue","black"]'),
    ],
)
def test_query_styles(style, explode, value, expected):
    place = {"color": {"location": "query", "style": style, "explode": explode}}
    assert unquote(build({"color": value}, place=place).target) == f"/x?{expected}"


@pytest.mark.parametrize(
    ("style", "explode", "value", "expected"),
    [
        (None, None, LIST, "blue,black"),
        ("simple", True, OBJECT, "R=100,G=200"),
        ("label", False, LIST, ".blue,black"),
        ("label", True, LIST, ".blue.black"),
        ("matrix", False, "blue", ";color=blue"),
        ("matrix", True, LIST, ";color=blue;color=black"),
        ("matrix", True, OBJECT, ";R=100;G=200"),
    ],
)
def test_path_styles(style, explode, value, expected):
    place = {"color": {"location": "path", "style": style, "explode": explode}}
    assert build({"color": value}, "/x/{color}", place=place).target == f"/x/{expected}"


def test_values_are_spelled_as_json_spells_them():
    request = build({"yes": True, "id": 12345678901234567890, "gone": None, "filter": {"a": 1}})
    assert unquote(request.target) == '/x?yes=true&id=12345678901234567890&filter={"a":1}'


def test_a_query_in_the_path_is_kept_and_cannot_be_overridden():
    request = build({"q": "a&b", "scope": "all"}, "/find?scope=mine&text={q}&page={p}", declared=["q", "scope", "p"])
    assert request.target == "/find?scope=mine&text=a%26b"


def test_a_path_argument_and_a_body_field_may_share_a_name():
    place = {"user_id": {"location": "path", "name": "id"}}
    request = build({"user_id": 7, "id": 8}, "/users/{id}", method="PUT", place=place)
    assert (request.target, request.body) == ("/users/7", b'{"id":8}')


def test_the_body_is_the_other_arguments_or_one_whole_argument():
    whole = {"place": {"data": {"location": "whole_body"}}, "method": "POST", "declared": ["data"]}
    assert build({"id": 1}, "/x/{id}", method="POST").body == b"{}"
    assert build({}, **whole).body is None
    assert build({"data": ["a"]}, **whole).body == b'["a"]'
    text = build({"data": "a,b"}, encoding="text", content_type="text/csv", **whole)
    assert (text.body, text.headers) == (b"a,b", {"Content-Type": "text/csv"})


def test_the_model_cannot_displace_a_bound_argument():
    bind = {"customer": "user"}
    spread = build({"customer": "me", "f": {"customer": "you"}}, bind=bind, place={"f": {"location": "query"}})
    assert spread.target == "/x?customer=me"
    place = {"data": {"location": "whole_body"}}
    whole = build({"customer": "me", "data": {"customer": "you", "n": 1}}, bind=bind, method="POST", place=place)
    assert whole.body == b'{"customer":"me","n":1}'
    renamed = build({"customer": "me", "id": "you"}, bind=bind, place={"customer": {"location": "query", "name": "id"}})
    assert renamed.target == "/x?id=me"


@given(st.lists(st.sampled_from([".", "..", "/", "\\", "?", "#", "%2e", " ", ";", "a", "深"])).map("".join))
def test_a_path_argument_is_one_segment_or_is_refused(value):
    try:
        target = build({"id": value}, "/orders/{id}/items").target
    except Failure:
        assert value in ("", ".") or ".." in value
        return
    _, orders, segment, items = target.split("/")
    assert (orders, unquote(segment), items) == ("orders", value, "items")
    assert not {"?", "#"} & set(target)
    assert ".." not in value.replace("\\", "/").split("/")


@given(st.dictionaries(st.sampled_from(["a", "filter[x]", "名"]), st.text()))
def test_queries_and_forms_decode_to_what_was_given(arguments):
    query = build(arguments).target.partition("?")[2]
    form = build(arguments, method="POST", encoding="form").body or b""
    for encoded in (query, form.decode()):
        assert dict(parse_qsl(encoded, keep_blank_values=True)) == arguments


def test_an_argument_is_never_left_out_of_a_body_that_is_a_list():
    manner = {"method": "POST", "bind": {"customer": "user"}}
    place, arguments = {"rows": {"location": "whole_body"}}, {"rows": [1], "customer": "u1"}
    with pytest.raises(Failure, match="customer has no place"):
        build(arguments, place=place, **manner)
    request = build(arguments, place=place | {"customer": {"location": "query"}}, **manner)
    assert (request.target, request.body) == ("/x?customer=u1", b"[1]")


def test_reserved_characters_add_no_parameter_to_a_query_written_in_the_path():
    place = {"id": {"location": "path", "allow_reserved": True}}
    assert build({"id": "a/b&admin=1"}, "/x?id={id}", place=place).target == "/x?id=a/b%26admin=1"
