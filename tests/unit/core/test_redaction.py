import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.masking.masker import Masker
from skills_app.core.values import pieces
from tests.harness.json_values import json_values

PLAIN = Masker()


@pytest.mark.parametrize("name", ["apiKey", "X-Api-Key", "password", "new_password2", "access_token", "支付密码"])
def test_a_secret_is_masked_at_any_depth_without_touching_the_original(name):
    value = {"rows": [{name: "hunter2", "n": 1}]}
    assert PLAIN.value(value) == {"rows": [{name: "***", "n": 1}]}
    assert value["rows"][0][name] == "hunter2"


def test_what_only_sounds_secret_stays():
    value = {"max_tokens": 5, "nextPageToken": "p2", "key": "k", "password_policy": "a=b", "city": "深圳市"}
    assert PLAIN.value(value) is value
    assert PLAIN.text(text := json.dumps(value)) == text


def test_a_sensitive_path_passes_through_lists_and_envelopes():
    value = {"data": {"user": [{"name": "张三", "age": 3}], "shop": {"name": "A"}}}
    masked = {"data": {"user": [{"name": "***", "age": 3}], "shop": {"name": "A"}}}
    masker = Masker(["user.name"])
    assert masker.value(value) == masked
    assert json.loads(masker.text(json.dumps(value))) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{ "password" :  "a\\"b",\n "n": 1.10}', '{ "password" :  "***",\n "n": 1.10}'),
        ('{"n": 1, "password": "hunt', '{"n": 1, "password": "***"'),
        ('{"pass\\u0077ord": 1234}', '{"pass\\u0077ord": "***"}'),
        ('{"credentials": {"a": ["}", 1]}, "n": 1}', '{"credentials": "***", "n": 1}'),
        ("{'api_key': 'abc', n: 1}", "{'api_key': ***, n: 1}"),
        ('{"name": "张三"', '{"name": "***"'),
        ('"{\\"password\\": \\"abc\\"}"', '"{\\"password\\": \\"***\\"}"'),
        ('"{\\"password\\": \\"abc', '"{\\"password\\": \\"***\\""'),
        ("https://a.example/?access_token=abc&n=1", "https://a.example/?access_token=***&n=1"),
        ("Authorization: Bearer abc\nAccept: */*", "Authorization: ***\nAccept: */*"),
        ("it's wrong, password=abc", "it's wrong, password=***"),
    ],
)
def test_raw_text_is_masked_in_place_even_when_malformed(text, masked):
    assert Masker(["user.name"]).text(text) == masked


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ({"note": "password:hunter2"}, {"note": "password:***"}),
        ({"note": "密码:hunter2"}, {"note": "密码:***"}),
        ({"note": "登录密码：hunter2"}, {"note": "登录密码：***"}),
        ({"note": "收货地址：深圳市"}, None),
        ({"note": "{'password':'hunter2'}"}, {"note": "{'password':***}"}),
        ({"note": "Authorization:Bearer abc"}, {"note": "Authorization:***"}),
        ({"note": "card:4111111111111111"}, {"note": "card:***"}),
        ({"https://me:hunter2@host/": 1}, {"https://me:***@host/": 1}),
        ({"at": "2027-01-04T12:00:00Z", "url": "https://a.example:8443/tokens"}, None),
    ],
)
def test_the_parsed_value_hides_what_its_raw_text_does(value, masked):
    masker = Masker(["card"])
    assert masker.value(value) == (masked or value)
    assert json.loads(masker.text(json.dumps(value, ensure_ascii=False))) == (masked or value)


def test_a_connections_secret_is_masked_when_it_comes_back_as_a_number():
    masker, value = Masker((), ["12345678"]), {"pin": 12345678, "n": 7}
    assert masker.value(value) == masker.for_model(value) == {"pin": "***", "n": 7}


def test_json_inside_a_string_is_masked():
    assert PLAIN.value({"body": '{"password":"abc"}'}) == {"body": '{"password":"***"}'}


@pytest.mark.parametrize("echo", ["sk/live+1234", "sk%2Flive%2B1234", "sk\\/live+1234"])
def test_an_echoed_connection_secret_is_masked_for_the_model_too(echo):
    masker = Masker(["phone"], ["sk/live+1234"])
    value = {"errors": [f"bad key {echo}!"], "phone": "138", "token": "for the user"}
    assert masker.for_model(value) == value | {"errors": ["bad key ***!"]}
    assert masker.value(value) == {"errors": ["bad key ***!"], "phone": "***", "token": "***"}
    assert masker.text(f"<p>{echo}</p>") == "<p>***</p>"


def test_hidden_arguments_are_masked_where_a_downstream_repeats_them():
    arguments = {"card": {"number": 6222021234567890, "cvv": "123"}, "holder": "张三", "order": "A12345"}
    masker = Masker(["card", "holder"]).knowing(arguments)
    assert masker.text("张三's card 6222021234567890 (123) for A12345") == "***'s card *** (***) for A12345"
    assert masker.text('{"who": "\\u5f20\\u4e09"}') == '{"who": "***"}'
    assert masker.value({"pan": 6222021234567890}) == {"pan": "***"}
    assert masker.for_model("张三") == "张三"


seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@seeded
@given(json_values, json_values, st.booleans(), st.data())
def test_no_secret_survives_in_text_cut_anywhere(before, after, ascii_only, data):
    text = json.dumps({"a": before, "b": [{"密码": "S3CRET", "card": "S3CRET"}], "c": after}, ensure_ascii=ascii_only)
    masker = Masker(["b.card"])
    assert json.loads(masker.text(text))["b"] == [{"密码": "***", "card": "***"}]
    assert "S3" not in masker.text(text[: data.draw(st.integers(0, len(text)))])
    assert "S3CRET" not in masker.text(json.dumps(text))


_SECRET_NAMES = ["token", "To_Ken", "p.w.d", "to\nken", "to–ken", "api\u212aey", "密·码", "口令"]


@seeded
@given(json_values, st.sampled_from([*_SECRET_NAMES, "order"]), st.sampled_from(["hunter2", "a://b:c@d", "sk-live"]))
def test_the_glance_at_a_value_never_misses_what_the_walk_would_mask(beside, name, text):
    masker, value = Masker((), ["sk-live"]), {"beside": beside, "rows": [{name: text}]}
    assert (masker.knowing(value) is masker) == (masker.value(value) is value)


@pytest.mark.parametrize("name", _SECRET_NAMES)
def test_a_secret_name_is_found_wherever_a_long_value_is_cut(name):
    for padding in range(pieces.PIECE - 20, pieces.PIECE):
        assert PLAIN.knowing({"a": "x" * padding, name: "hunter2"}).prose("It was hunter2") == "It was ***"


def test_a_password_in_a_url_is_masked():
    plain = {"to": "name@example.com", "page": "https://example.com:8443/a@b"}
    assert Masker().value(plain) is plain
    assert Masker().value({"dsn": "postgres://app:hunter2@db/x"}) == {"dsn": "postgres://app:***@db/x"}
    assert Masker().text('{"dsn": "redis://:hunter2@db"') == '{"dsn": "redis://:***@db"'
