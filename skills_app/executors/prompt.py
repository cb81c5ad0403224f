"""The `prompt` executor: fills a template with the arguments, asks a model, and validates its answer."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from skills_app.connections.llm import Completion, Message, complete, default_model
from skills_app.connections.openai_api import MODEL_TIMEOUT_S
from skills_app.core.budget import SECONDS, Budget, OverBudget
from skills_app.core.definition.fields import PromptExecutor
from skills_app.core.definition.parameters import declared
from skills_app.core.schema.validator import Validator
from skills_app.core.statistics.tokens import Tokens
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.jsontext import as_text
from skills_app.executors import failures
from skills_app.executors.base import Failure, Job, Output
from skills_app.offload import threads

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_SLOT = re.compile(r"\{\{ *([^{} ]+) *\}\}|\{([^{} ]+)\}")


async def run_prompt(client: AsyncOpenAI, job: Job, executor: PromptExecutor) -> Output:
    connection = job.connections[executor.connection]
    schema = executor.output_schema
    # DeepSeek and Qwen take `json_object` but not `json_schema`, so the schema is put in the prompt.
    as_json = {"response_format": {"type": "json_object"}} if schema and schema.get("type") == "object" else {}
    client, model = client.with_options(max_retries=0), executor.model
    if job.definition.timeout_s > MODEL_TIMEOUT_S:
        client = client.with_options(timeout=job.definition.timeout_s)
    if not model:
        model, job.delivery.waited = await default_model(client, connection), True
    body = {"model": model, "messages": _messages(job, executor)} | as_json | executor.extra_body
    await job.delivery.begin()
    completion = await complete(client, connection, body, trace=job.trace)
    tokens = Tokens.of(completion.usage) if completion.usage else None
    try:
        output = await _output(job, completion, schema)
    except Failure as failure:
        failure.tokens = tokens
        raise
    output.tokens = tokens
    return output


async def _output(job: Job, completion: Completion, schema: dict[str, Any] | None) -> Output:
    text, answer = completion.message["content"], completion.answer
    if completion.finish_reason in ("length", "content_filter") or not answer:
        raise failures.executor(Text("The model's answer is empty or was cut off."), text)
    if schema is None:
        return Output(answer, text)
    return Output(await threads.within(Budget(), job.caller.agent, (answer, schema), _validated, answer, schema), text)


def _messages(job: Job, executor: PromptExecutor) -> list[Message]:
    system = [job.definition.instructions.strip()]
    if executor.output_schema is not None:
        schema = jsontext.dumps(executor.output_schema)
        system.append(f"Answer with one JSON value and nothing else. It must satisfy this JSON Schema:\n{schema}")
    prompt = fill(executor.template, job.arguments, declared(job.definition.parameters))
    contents = {"system": "\n\n".join(filter(None, system)), "user": prompt}
    return [{"role": role, "content": text} for role, text in contents.items() if text]


def fill(template: str, arguments: dict[str, Any], names: set[str]) -> str:
    """Replace each `{name}` by its argument. Other braces stay. Arguments that were not used are appended as JSON."""
    unused = dict(arguments)

    def value(slot: re.Match[str]) -> str:
        name = slot[1] or slot[2]
        unused.pop(name, None)
        return as_text(arguments.get(name, "")) if name in names or name in arguments else slot[0]

    text = _SLOT.sub(value, template)
    return f"{text}\n\n{jsontext.dumps(unused)}" if unused else text


def _validated(answer: str, schema: dict[str, Any]) -> Any:
    bare = answer.removeprefix("```json").strip("`") if answer.startswith("```") else answer
    try:
        value = jsontext.loads(bare.strip())
    except ValueError as error:
        raise failures.executor(Text("The model's answer is not JSON: {cause}", cause=str(error)), answer) from None
    try:
        problems = Validator(schema).problems(value)
    except OverBudget:
        message = Text("The model's answer could not be checked within {seconds} s.", seconds=f"{SECONDS:g}")
        raise failures.executor(message, answer) from None
    if problems:
        causes = " ".join(problem.message for problem in problems[:5])
        raise failures.executor(Text("The model's answer does not fit output_schema. {causes}", causes=causes), answer)
    return value
