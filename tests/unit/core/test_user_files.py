import pytest

from skills_app.core.errors import Invalid
from skills_app.core.values.user_files import decoded, text_of, unfenced


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("àà", "utf-8"),
        ("消息,技能\n我的订单到哪了,order_query\n", "gbk"),
        ("訊息,技能\n我的訂單到哪了,order_query\n", "gbk"),
        ("请给王喆退款！！！\n├── 订单\n└── 发票", "gbk"),
        ("退款", "utf-16"),
    ],
)
def test_the_usual_encodings_need_not_be_stated(text, encoding):
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("訊息,技能\n我的訂單到哪了,order_query\n請幫我退款,refund\n", "big5"),
        ("message,skill\nGrüße für Müller,order_query\n", "cp1252"),
        ("message,skill\n注文はどこですか,order_query\n", "shift_jis"),
        ("message,skill\n返金,refund\n", "shift_jis"),
        ("message,skill\n注文はどこですか,order_query\n", "euc_jp"),
        ("message,skill\n제 주문은 어디에 있나요,order_query\n", "euc_kr"),
    ],
)
def test_another_encoding_is_refused_until_it_is_stated(text, encoding):
    with pytest.raises(Invalid, match="state its encoding"):
        decoded(text.encode(encoding))
    assert decoded(text.encode(encoding), encoding) == text


def test_every_line_ending_becomes_a_line_feed():
    assert text_of(b"a\r\nb\rc\r\r\nd\r\re\n\r\n\x1a") == "a\nb\nc\nd\n\ne\n\n"


def test_a_long_run_of_blank_characters_is_read_in_one_pass():
    """A pattern that went back over the run for each of its characters would take many minutes."""
    assert text_of(b"\r" * 1_000_000) == "\n" * 1_000_000
    padded = " " * 1_000_000 + "{}"
    assert unfenced(padded) == padded
