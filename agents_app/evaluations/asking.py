"""Asking a model which skill it would call, and with what."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agents_app.agents.limits import wait_in_job
from agents_app.agents.settings import AgentSettings
from agents_app.call_log.statistics import usage
from agents_app.snapshot.tools import Tool
from skills_app.connections.llm import MAX_TOOLS, Completion, complete
from skills_app.connections.openai_api import openai_client
from skills_app.core.calls.precheck import Prechecker
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import Definition
from skills_app.core.evaluations.scoring import Answer, arguments_match
from skills_app.core.masking.masker import Masker
from skills_app.core.statistics.tokens import Tokens
from skills_app.core.values import jsontext
from skills_app.executors.base import Failure

if TYPE_CHECKING:
    from openai import AsyncOpenAI

TIMEOUT_S = 180
_MAX_KEPT_CHARS = 2000


@dataclass(frozen=True)
class Question:
    evaluated: str
    message: str
    expected: str
    expected_arguments: dict[str, Any] | None
    model: str
    agent: AgentSettings


async def ask_model(connection: UnsealedConnection, question: Question, offers: list[list[Tool]]) -> list[Answer]:
    """An answer for each list of skills. Identical lists are asked about once, so their answers cannot differ."""
    offers = [tools[:MAX_TOOLS] for tools in offers]
    lists = [tuple(tool.rendered("openai") for tool in tools) for tools in offers]
    await wait_in_job(connection, len(set(lists)))
    try:
        async with openai_client(connection) as client, asyncio.timeout(TIMEOUT_S):
            replies = {tools: await _reply(client, connection, question, tools) for tools in dict.fromkeys(lists)}
    except Failure as failure:
        return [Answer(error=failure.summary)] * len(offers)
    except TimeoutError:
        return [Answer(error=f"The model did not answer within {TIMEOUT_S} s.")] * len(offers)
    return [_answer(question, replies[listed], tools) for listed, tools in zip(lists, offers, strict=True)]


async def _reply(
    client: "AsyncOpenAI", connection: UnsealedConnection, question: Question, tools: tuple[bytes, ...]
) -> Completion:
    agent = question.agent
    messages = [{"role": "system", "content": agent.system_prompt}] if agent.system_prompt else []
    messages.append({"role": "user", "content": question.message})
    extra = agent.extra_body if (agent.connection, agent.model) == (connection.name, question.model) else {}
    body = extra | {"model": question.model, "messages": messages, "tools": list(map(jsontext.loads, tools))}
    # With any other temperature, the versions' answers would differ by chance. It is only preferred, because reasoning
    # models refuse the setting.
    completion = await complete(client, connection, body, preferred={"temperature": 0})
    await usage.count_evaluation(question.evaluated, Tokens.of(completion.usage))
    return completion


def _answer(question: Question, reply: Completion, tools: list[Tool]) -> Answer:
    functions = [call["function"] for call in reply.message.get("tool_calls", [])]
    if reply.finish_reason in ("length", "content_filter") and not functions:
        return Answer(error=f"The provider stopped the answer early: {reply.finish_reason}.")
    tokens = reply.usage.get("total_tokens") or 0
    calls = {function["name"]: function["arguments"] for function in reversed(functions)}
    # If the model made several calls, score the one to the evaluated skill, else to the expected skill, else the first.
    name = next((each for each in (question.evaluated, question.expected, *reversed(calls)) if each in calls), "")
    definition = next((tool.definition for tool in tools if tool.name == name), None)
    if definition is None:
        return Answer(jsontext.storable(name[:100]), tokens=tokens)
    expected = question.expected_arguments if name == question.expected else None
    return Answer(name, *_arguments(definition, calls[name], expected), tokens=tokens)


def _arguments(definition: Definition, raw: Any, expected: dict[str, Any] | None) -> tuple[str, bool | None]:
    """The arguments as the precheck repairs them, masked as in the log, and whether they are right."""
    # Leave out bound arguments and rules: they depend on a real caller, and say nothing about the model's answer.
    seen = definition.model_copy(update={"parameters": definition.visible_parameters, "bind": {}, "rules": []})
    checked = Prechecker(seen).check(raw, Caller(""))
    shown = Masker(definition.sensitive).text(jsontext.as_text(raw))
    if expected is None:
        return shown[:_MAX_KEPT_CHARS], None
    wanted = {name: value for name, value in expected.items() if name not in definition.bind}
    return shown[:_MAX_KEPT_CHARS], checked.status != Status.REJECTED and arguments_match(wanted, checked.arguments)
