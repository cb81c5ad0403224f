"""The `prompt` executor, with a scripted model."""

import pytest
from aiohttp import web

from skills_app.executors.prompt import fill

SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}


@pytest.fixture
def ask(agent, make_skill, model):
    def run(reply, **fields):
        model.script(reply)
        executor = {"type": "prompt", "connection": model.connection, "model": "m", "template": "Read: {text}"}
        skill = make_skill(
            parameters={"text": {"type": "string"}}, instructions="Be exact.", executor=executor | fields
        )
        return agent.call(skill, {"text": "合同"})

    return run


def test_the_request_carries_the_template_the_schema_and_the_key(ask, model):
    assert ask('{"amount": 5}', output_schema=SCHEMA, extra_body={"temperature": 0})["result"] == {"amount": 5}
    [chat] = model.chats
    system, user = chat["messages"]
    assert system["content"].startswith("Be exact.")
    assert '"required":["amount"]' in system["content"]
    assert user == {"role": "user", "content": "Read: 合同"}
    assert (chat["model"], chat["temperature"], chat["response_format"]) == ("m", 0, {"type": "json_object"})
    assert model.requests[0].headers.getall("Authorization") == ["Bearer model-key"]


@pytest.mark.parametrize(
    "reply", ['```json\n{"amount": 5}\n```', '<think>Five, so {"amount"...</think>\n{"amount": 5}']
)
def test_fences_and_thinking_are_not_part_of_the_answer(ask, reply):
    assert ask(reply, output_schema=SCHEMA)["result"] == {"amount": 5}


def test_without_a_schema_the_answer_is_text(ask):
    assert ask("Five yuan.")["result"] == "Five yuan."


@pytest.mark.parametrize(("reply", "says"), [('{"amount": "many"}', "amount"), ("Five.", "not JSON"), ("", "empty")])
def test_an_answer_that_does_not_fit_fails(ask, reply, says):
    answer = ask(reply, output_schema=SCHEMA)
    assert (answer["status"], answer["error"]["code"]) == ("failed", "EXECUTOR_ERROR")
    assert says in answer["error"]["message"]


def test_a_providers_error_is_passed_on_masked_and_not_retried(ask, model):
    answer = ask(web.json_response({"error": {"message": "model-key is over its quota"}}, status=503))
    assert answer["error"]["message"].endswith("HTTP 503. *** is over its quota")
    assert len(model.chats) == 1


def test_a_web_page_in_place_of_a_model_is_a_clear_failure(ask):
    assert "cannot be read" in ask(web.Response(text="<html>", content_type="text/html"))["error"]["message"]


def test_only_the_templates_own_slots_are_filled():
    filled = fill('{a} {{ b }} {c} {"json": 1} {other}', {"a": "{b}", "b": [1], "d": 2}, {"a", "b", "c", "d"})
    assert filled == '{b} [1]  {"json": 1} {other}\n\n{"d":2}'
