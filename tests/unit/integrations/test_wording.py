"""Telling a promised call from an answer, and choosing the language of a reply."""

import pytest

from agents_app.chat.wording import announced_call, phrase


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("我将调用 get_user_info 工具来获取用户信息", "get_user_info"),
        ("好的。我来使用get_user_info查询。", "get_user_info"),
        ("Sure! Let me check that with `get_user_info`.", "get_user_info"),
        ("I'll call the lookup tool now.", "a tool"),
        ('<tool_call>\n{"name": "get_user_info"}', "get_user_info"),
        ("I called get_user_info, and your level is gold.", None),
        ("I'll use get_user_info once I know who you are. What is your id?", None),
        ("I can use get_user_info for that. Let me know.", None),
        ("Let me know if you want to search for more.", None),
        ("你好！我会尽力帮助你。", None),
    ],
)
def test_promises(content, name):
    assert announced_call(content, ["get_user_info", "search"]) == name


@pytest.mark.parametrize("said", ["请看：{}", "{} 这是为什么？"])
def test_chinese_before_or_after_a_long_pasted_text_gets_a_chinese_reply(said):
    pasted = "A line of a log.\n" * 5000
    assert phrase("gave_up", said.format(pasted)).startswith("抱歉")
    assert phrase("gave_up", pasted).startswith("I could not")
