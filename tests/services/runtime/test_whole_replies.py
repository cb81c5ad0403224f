"""A batch takes a provider's whole reply, with its words, thoughts and own tools among the calls."""

import pytest

from tests.harness.clients import expect


def replies(skill):
    return {
        "tool_result": [
            {"type": "thinking", "thinking": "Stock first.", "signature": "s"},
            {"type": "text", "text": "Let me look."},
            {"type": "server_tool_use", "id": "s", "name": skill, "input": {}},
            {"type": "tool_use", "id": "t", "name": skill, "input": {}},
        ],
        "function_call_output": [
            {"type": "reasoning", "id": "rs", "summary": []},
            {"type": "message", "id": "m", "role": "assistant", "content": []},
            {"type": "mcp_call", "id": "c", "name": skill, "arguments": "{}"},
            {"type": "function_call", "call_id": "r", "name": skill, "arguments": "{}"},
        ],
        "functionResponse": [
            {"text": "Let me look."},
            {"inlineData": {}},
            {"functionCall": {"name": skill, "args": {}}},
        ],
    }


@pytest.mark.parametrize("answered_with", replies(""))
def test_only_the_calls_are_answered_and_in_the_providers_form(agent, make_skill, answered_with):
    skill = make_skill(executor={"type": "instructions"}, instructions="Count the shelves.")
    answer = expect(agent.post("/calls/batch", json={"tool_calls": replies(skill)[answered_with]}))
    assert [(call["skill"], call["status"]) for call in answer["calls"]] == [(skill, "ok")]
    assert len(answer["messages"]) == 1
    assert answered_with in str(answer["messages"][0])
