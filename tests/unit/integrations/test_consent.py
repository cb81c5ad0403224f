"""Reading a reply to a confirmation, and the language in which it is asked for."""

import pytest

from agents_app.chat.consent import Consent, consent
from agents_app.chat.wording import phrase

QUESTION = "Refund 退款 ¥30？"
YES = ["Yes.", "ＯＫ！", "ok, go ahead, thanks", "Yes please, refund it", "No problem", "I agree", "确认", "可以", "对"]
YES += ["好的，退吧", "嗯，可以的。", "行，退款吧，谢谢", "对对对", "没问题", "确认退款", "“确认”"]
NO = [
    "no",
    "No, thanks",
    "no, make it 50",
    "Don’t refund it",
    "取消",
    "不可以",
    "不对",
    "算了吧",
    "不退了",
    "不用了 改成50",
]
UNCLEAR = ["", "thanks", "嗯", "yes, but 50", "yes if it is free", "ok?", "ok...", "yes no", "no, yes", "yesterday"]
UNCLEAR += [
    "not sure",
    "no idea",
    "可以吗",
    "可以？",
    "对吧",
    "对不起",
    "对了",
    "好了",
    "行不行",
    "不确定",
    "好的，先等等",
]
UNCLEAR += [
    "好的，退一半吧",
    "好的，不退了",
    "可以，但是只退20",
    "如果免费就退吧",
    "好的，取消吧",
    "好的，转账吧",
    "yes, pay it",
]
UNCLEAR += ["yes\nwait", "ok 50", "好 " * 5000 + "不"]


@pytest.mark.parametrize(("meaning", "replies"), [(Consent.YES, YES), (Consent.NO, NO), (Consent.UNCLEAR, UNCLEAR)])
def test_replies(meaning, replies):
    assert [reply for reply in replies if consent(reply, QUESTION) is not meaning] == []


def test_no_yes_survives_a_reservation():
    for yes in YES:
        for other in filter(None, [*NO, "but 50", "if it is free", "?", "吗", "等一下", "只退一半"]):
            assert Consent.YES not in (consent(f"{yes}, {other}", QUESTION), consent(f"{other}, {yes}", QUESTION))


@pytest.mark.parametrize(
    ("said", "question", "chinese"),
    [
        ("SO-1007", "为订单 SO-1007 退款 ¥30？", True),
        ("SO-1007", '退款 {"order_id":"SO-1007","reason":"came too late"}', True),
        ("退款", "Refund ¥30?", True),
        ("Ship it", "Ship the order to 深圳?", False),
        ("Ship it", 'Ship {"to":"广东省深圳市"}', False),
    ],
)
def test_the_prompt_follows_the_questions_language_or_the_users(said, question, chinese):
    assert phrase("confirm", said, question) == ("请回复“确认”或“取消”。" if chinese else "Reply yes or no.")
