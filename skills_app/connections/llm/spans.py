"""The span of one request to a model. It never holds what was said."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from skills_app import tracing
from skills_app.connections.llm.completion import Completion
from skills_app.core.calls.trace_context import Trace
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.statistics.tokens import Tokens
from skills_app.executors.base import Failure

if TYPE_CHECKING:
    from skills_app.tracing.sdk import Tracer


async def ask_traced(
    tracer: Tracer,
    parent: Trace,
    connection: UnsealedConnection,
    model: str,
    ask: Callable[[Trace], Awaitable[Completion]],
) -> Completion:
    # The conventions name a provider by the API that it speaks.
    about = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": model}
    with tracer.span(f"chat {model}", parent, {**about, **tracing.destination(connection)}, client=True) as span:
        try:
            completion = await ask(span.trace)
        except Failure as failure:
            span.fail(failure.error.code)
            raise
        if completion.usage:
            tokens = Tokens.of(completion.usage)
            span.add({"gen_ai.usage.input_tokens": tokens.input, "gen_ai.usage.output_tokens": tokens.output})
        return completion
