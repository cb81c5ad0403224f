"""Reads a person's reply to "shall this run?". A reply is a yes only if every word of it agrees."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto

_LONGEST_YES = 100

_YES = (
    *("yes", "y", "yeah", "yep", "yup", "ok", "okay", "sure", "of course", "correct", "that's right", "no problem"),
    *("confirm", "confirmed", "approve", "approved", "agree", "agreed", "go ahead", "proceed", "do it", "please do"),
    *("是", "是的", "对", "对的", "没错", "好", "好的", "好吧", "行", "行吧", "可以", "可以的", "没问题", "没有问题"),
    *("确认", "确定", "同意", "批准", "执行", "执行吧", "继续", "继续吧", "办吧", "就这样", "就这样吧", "就这么办"),
)
_NO = (
    *("no", "n", "nope", "cancel", "cancel it", "decline", "stop", "don't", "do not", "not now", "never mind"),
    *("不", "否", "不是", "不对", "不行", "不好", "不可以", "不同意", "不确认", "不要", "不要了", "不用", "不用了"),
    *("不了", "不需要", "不需要了", "取消", "取消吧", "拒绝", "算了", "算了吧", "先不要", "先不用"),
)
_POLITE = ("please", "thanks", "thank you", "i", "请", "我", "那", "嗯", "啊", "呀", "哦", "谢谢", "谢谢你", "麻烦了")
# "Refund it" and 退吧 agree, but only with a question about a refund. "Cancel" is absent because it declines.
_VERBS = ("refund", "pay", "send", "transfer", "delete", "submit", "book", "order", "ship")
_CHINESE_VERBS = ("退", "退款", "退货", "付", "付款", "支付", "转", "转账", "发", "发送", "删", "删除", "提交", "下单")

# Punctuation that a clear reply may have. A question mark or "..." is not among it, and makes the reply unclear.
_PUNCTUATION = r"[\s,;!~。、\"“”]|(?<!\.)\.(?!\.)"
_CLAUSE_END = re.compile(r"[,;!.。\n]|(?<![ -~]) ")


class Consent(Enum):
    YES = auto()
    NO = auto()
    UNCLEAR = auto()


def consent(reply: str, question: str) -> Consent:
    """A reply that starts with a no declines, so that "no, make it 50" reaches the model."""
    text = unicodedata.normalize("NFKC", reply).lower().replace("’", "'").strip()
    yes, no = _phrases(question.lower())
    if len(text) <= _LONGEST_YES and _says_only(yes, text):
        return Consent.YES
    first, *rest = (clause.strip() for clause in _CLAUSE_END.split(text[:1000]))
    if _says_only(no, first) and not any(_says_only(yes, clause) for clause in rest):
        return Consent.NO
    return Consent.UNCLEAR


def _phrases(question: str) -> tuple[list[str], list[str]]:
    yes, no = list(_YES), list(_NO)
    for verb in set(_VERBS).intersection(re.findall("[a-z]+", question)):
        yes.append(f"{verb} it")
        no += [f"don't {verb} it", f"do not {verb} it"]
    for verb in filter(question.__contains__, _CHINESE_VERBS):
        yes += [f"{verb}吧", f"确认{verb}", f"同意{verb}", f"可以{verb}"]
        no += [f"{never}{verb}{end}" for never in ("不", "别", "不要", "不用", "先不", "先别") for end in ("", "了")]
    return yes, no


def _says_only(phrases: Iterable[str], text: str) -> bool:
    """Whether the text has one of the phrases, and otherwise only more of them, politeness and punctuation."""
    wanted = set(phrases)
    longest_first = sorted([*wanted, *_POLITE], key=len, reverse=True)
    known = "|".join(rf"(?<![a-z]){phrase}(?![a-z])" if phrase.isascii() else phrase for phrase in longest_first)
    found = re.findall(f"{known}|{_PUNCTUATION}", text)
    return "".join(found) == text and not wanted.isdisjoint(found)
