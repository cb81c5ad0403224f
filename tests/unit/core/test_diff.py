from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.definition.diff import FieldChange, changed_fields, word_diff

texts = st.text(alphabet="ab 查询\n\r。😀_", max_size=40)


def marked(before, after):
    marks = {"same": "{}", "removed": "[-{}]", "added": "[+{}]"}
    return "".join(marks[kind].format(text) for kind, text in word_diff(before, after))


def test_english_changes_by_whole_words():
    assert marked("Find an order by id.", "Find an invoice by id.") == "Find an [-order][+invoice] by id."


def test_chinese_changes_within_a_sentence():
    assert marked("查询订单的物流状态。", "查询订单的退款状态。") == "查询订单的[-物流][+退款]状态。"


def test_a_latin_word_inside_chinese_stays_whole():
    assert marked("按SKU查询库存", "按SPU查询库存") == "按[-SKU][+SPU]查询库存"


def test_a_rewritten_phrase_is_one_change():
    assert marked("Use it for old paper forms only", "Use it for new web requests only") == (
        "Use it for [-old paper forms][+new web requests] only"
    )


def test_one_change_in_a_long_text_is_found():
    half = "很长的说明。" * 5000
    assert marked(half + "甲" + half, half + "乙" + half) == half + "[-甲][+乙]" + half


def test_long_unrelated_texts_are_replaced_whole():
    assert [kind for kind, _ in word_diff("甲乙" * 10_000, "丙丁" * 10_000)] == ["removed", "added"]


@settings(derandomize=True, deadline=None)
@given(texts, texts)
def test_the_pieces_spell_both_texts(before, after):
    pieces = word_diff(before, after)
    assert "".join(text for kind, text in pieces if kind != "added") == before
    assert "".join(text for kind, text in pieces if kind != "removed") == after


def test_only_fields_that_differ_are_listed():
    assert changed_fields({"a": 1, "b": 2, "gone": 3}, {"a": 1, "b": 5}) == [
        FieldChange("b", 2, 5),
        FieldChange("gone", 3, None),
    ]
