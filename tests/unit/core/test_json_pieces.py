"""JSON that is read or written in pieces is the same as JSON that is handled at once."""

import base64
import json
import random

import msgspec
import pytest

from skills_app.core.masking.echoes import MASK
from skills_app.core.masking.masker import Masker
from skills_app.core.values import json_pieces, jsontext, pieces

SCALARS = [0, -12, 10**30, 1.5, True, None, "", "a", '"],[{', "\\", '\\"', "订单 😀", "x" * 50, "\n\0", "a😀\\" * 9]


class Parcel(msgspec.Struct, omit_defaults=True, rename={"content": "inside"}):
    content: object
    label: str = ""


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(jsontext, "LARGE_CHARS", 30)
    monkeypatch.setattr(json_pieces, "_READ_CHARS", 28)
    monkeypatch.setattr(json_pieces, "_FEW_ITEMS", 3)
    monkeypatch.setattr(pieces, "PIECE", 24)


def any_value(chance, depth=4):
    if not depth or chance.random() < 0.3:
        return chance.choice(SCALARS)
    items = [any_value(chance, depth - 1) for _ in range(chance.choice([0, 1, 1, 2, 6]))]
    return items if chance.random() < 0.5 else {f"{chance.choice(SCALARS)}{n}": item for n, item in enumerate(items)}


def any_text(chance):
    return json.dumps(any_value(chance), indent=chance.choice([None, None, 1]), ensure_ascii=chance.random() < 0.5)


def outcome(read, text):
    try:
        return repr(read(text))
    except json.JSONDecodeError:
        return "refused"


def test_a_text_is_read_or_refused_as_it_would_be_at_once():
    chance = random.Random(1)
    for _ in range(1500):
        text = any_text(chance)
        if chance.random() < 0.7:
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(["", *',:[]{}" \\1']) + text[at + chance.randrange(2) :]
        assert outcome(jsontext.loads, text) == outcome(jsontext.reread, text) == outcome(json.loads, text), text


@pytest.mark.parametrize("fault", ["1 2", "tru", '{"a" 1}', "{1: 2}", "[1}", '"\\x"', ",", "1]"])
def test_a_fault_is_told_with_its_place_in_the_whole_text(fault):
    text = "[" + "0,\n" * 40 + fault + ", 0]"
    with pytest.raises(ValueError) as at_once:
        json.loads(text)
    with pytest.raises(ValueError) as in_pieces:
        jsontext.loads(text)
    assert in_pieces.value.pos == at_once.value.pos


def test_deep_items_long_decimals_and_repeated_names_are_read():
    text = '{"a":1,"deep":' + "[" * 12 + "]" * 12 + ',"exact":0.1234567890123456789012,"a":2}'
    assert jsontext.dumps(jsontext.loads(text)) == text.replace('"a":1', '"a":2', 1).removesuffix(',"a":2}') + "}"


def test_a_value_is_written_as_it_would_be_at_once():
    chance = random.Random(2)
    for _ in range(300):
        value = any_value(chance)
        for each in (value, Parcel(value), Parcel([value, "half \ud83d"], "\udc00"), {1: (value,) * 4}):
            assert jsontext.encode_in_pieces(each) == jsontext.encode(each)


def test_no_step_handles_much_of_a_large_value(monkeypatch):
    monkeypatch.setattr(json_pieces, "_FEW_ITEMS", 10)
    value = {"ok": True, "rows": [{"id": n} for n in range(500)], "names": dict.fromkeys(map(str, range(500)))}
    steps = []

    def noted(text):
        steps.append(len(text))
        return text

    text = json_pieces.write(value, lambda part: noted(jsontext.encode(part))).decode()
    assert json_pieces.Reader(text, json.JSONDecoder(), lambda part: json.loads(noted(part))).read() == value
    assert max(steps) < 50 and sum(steps) > 1.8 * len(text)


def test_marks_inside_strings_are_not_counted_as_values_wherever_a_piece_ends():
    for padding in range(pieces.PIECE):
        text = json.dumps(["x" * padding, *['\\",[{\\'] * 20])
        assert len(jsontext.loads(text, 21)) == 21
        with pytest.raises(jsontext.TooManyValues):
            jsontext.loads(text, 20)


def test_a_secret_is_masked_wherever_a_piece_ends():
    for padding in range(2 * pieces.PIECE):
        for field in ("authorization: hunter2", '"\\u0070wd": "hunter2"'):
            assert "hunter2" not in Masker().text(" " * padding + field)


def test_a_string_of_many_pieces_is_read_and_masked_whole():
    for padding in range(30):
        text = "x" * padding + '😀"\\\ud83d \n' * 9 + "\ud83d"
        assert jsontext.loads(json.dumps(text)) == text
        fields = {"note": text, "password": text, "inner": json.dumps({"note": text, "token": "hunter2"})}
        masked = json.loads(Masker().text(json.dumps(fields)))
        assert (masked["note"], masked["password"], json.loads(masked["inner"])["token"]) == (text, MASK, MASK)


def test_base64_is_the_same_in_pieces():
    for size in range(80):
        content = random.Random(size).randbytes(size)
        assert pieces.to_base64(content) == base64.b64encode(content).decode()
        assert pieces.from_base64(pieces.to_base64(content)) == content
