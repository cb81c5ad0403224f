"""The loop's own words to the model and the user, and the patterns that it looks for in the model's replies."""

import re
from collections.abc import Iterable
from datetime import datetime

REMINDER = (
    "You said that you would call {name}, but you sent no tool call. "
    "Send the call now, or answer without it if it is not needed."
)
REPEATED = (
    "Not run again: you have already made this very call for this message. Answer the user from its result. "
    "If they want it done once more, they must say so in a new message."
)
RESENT = "Not run again: the same message came a moment ago, and this is the outcome of the call made then. Say so."
MUST_CALL = "Your next reply must be a tool call."
LAST_TURN = "No more tools can be called. Answer now from what you have, and say plainly what is still not done."

_GUIDANCE = (
    "When a request needs one of your tools, call it; never make up its result. "
    "If you lack a value that a tool needs, ask the user."
)
_PHRASES = {
    "confirm": ("Reply yes or no.", "请回复“确认”或“取消”。"),
    "confirm_again": (
        "This still waits for your answer. Reply yes or no. To change something, reply no first.",
        "仍在等待您的答复。请回复“确认”或“取消”；如需修改，请先回复“取消”。",
    ),
    "operator": (
        "An operator must approve this. Ask again to see the outcome.",
        "需要运营人员审批，稍后再问即可查看结果。",
    ),
    "running": ("This is still running. Ask again to see the outcome.", "仍在执行，稍后再问即可查看结果。"),
    "sign_in": ("Sign in here, and then ask again:", "请先在这里登录，然后再问一次："),
    "gave_up": ("I could not finish this in the steps allowed.", "抱歉，在允许的步数内未能完成这个请求。"),
}
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_OWN_WORDS_CHARS = 10_000
_ARGUMENT = re.compile(r'\{.*\}|"[^"]*"|(?<![A-Za-z-])[A-Za-z-]*[0-9][0-9A-Za-z-]*')
_SENTENCE = re.compile(r"[^。！？!?\n]+?(?:[。！？!?\n]|\.\s|$)")
_INTENT = re.compile(
    r"\b(?:i['’]ll|i will(?! not)|i am going to|i['’]m going to|let me(?! know)|i need to|i['’]m calling|calling)\b"
    r"|我将|我会|我来|我要|我先|让我|我需要|正在|现在调用|将调用|将使用|马上|<tool_call>",
    re.IGNORECASE,
)
_CALL_MARKUP = re.compile(r'<[^<>]{0,20}(?:tool|function).call|"name": ?"[\w-]+", ?"(?:arguments|parameters)"')
_CALLS_A_TOOL = re.compile(
    r"\b(?:call|calling|use|invoke)\b.{0,60}\b(?:tool|function|skill)\b|(?:调用|使用).{0,40}(?:工具|技能)"
)


def system_prompt(written: Iterable[str], now: datetime, has_tools: bool) -> str:
    """The date comes last and without the time, so that a provider's prompt cache holds all day."""
    today = f"Today is {now:%A, %Y-%m-%d}. The time zone is {now.tzinfo} (UTC{now:%z})."
    return "\n\n".join(filter(None, [*written, _GUIDANCE if has_tools else "", today]))


def phrase(name: str, said: str, question: str = "") -> str:
    """In Chinese if the user has `said` something in Chinese, or the `question` that it follows is in Chinese."""
    # Quoted arguments and ids say nothing about the language of the words around them.
    words = _ARGUMENT.sub("", question)
    in_chinese = len(_CHINESE.findall(words)) > len(re.findall("[A-Za-z]+", words))
    # In a long message, the user's own words come before or after what they pasted.
    own_words = said[:_OWN_WORDS_CHARS] + said[-_OWN_WORDS_CHARS:]
    return _PHRASES[name][in_chinese or bool(_CHINESE.search(own_words))]


def spells_a_call(content: str) -> bool:
    """Whether the model wrote a tool call as text."""
    return _CALL_MARKUP.search(content) is not None


def announced_call(content: str, names: Iterable[str]) -> str | None:
    """The skill that a reply promises to call. An offer, put as a question, is not a promise."""
    text = content[-2000:].replace("<tool_call>\n", "<tool_call>")
    if text.rstrip().endswith(("?", "？")):
        return None
    for sentence in filter(_INTENT.search, _SENTENCE.findall(text)):
        words = set(re.findall(r"[A-Za-z0-9_-]+", sentence))
        if named := next((name for name in names if name in words), None):
            return named
        if _CALLS_A_TOOL.search(sentence):
            return "a tool"
    return None
