"""The span of a job's work in another system or process. A model's span is made by the model client."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from skills_app import tracing
from skills_app.core.definition.fields import HttpExecutor, McpExecutor, PythonExecutor
from skills_app.executors.base import Failure, Job, Output, Pending

if TYPE_CHECKING:
    from skills_app.tracing.sdk import Attributes, Tracer


async def run_traced(tracer: Tracer, job: Job, run: Callable[[], Awaitable[Output]]) -> Output:
    """Run the job inside a span.

    Meanwhile `job.trace` names that span, so the downstream's spans become its children.
    """
    callers = job.trace
    if not callers.parent:  # The call was held, or queued, while tracing was off.
        return await run()
    job.trace = tracer.within(callers, job.call_id)
    try:
        if not (described := _described(job)):
            return await run()
        name, attributes = described
        with tracer.span(name, job.trace, attributes, client=job.definition.executor.type != "python") as span:
            job.trace, job.delivery.http_status = span.trace, None
            try:
                return await run()
            except Pending as pending:  # This is not an error. The job is polled again, in a span of its own.
                accepted = pending
            except Failure:
                status = job.delivery.http_status or 0
                span.fail(str(status) if status >= 400 else "_OTHER")
                raise
            finally:
                span.add({"http.response.status_code": job.delivery.http_status})
        raise accepted
    finally:
        job.trace = callers


def _described(job: Job) -> tuple[str, Attributes] | None:
    """The span's name and attributes.

    They leave out the filled-in path and the query, which hold arguments and secrets.
    """
    match executor := job.definition.executor:
        case HttpExecutor():
            method, template = ("GET", "") if job.url else (executor.method, executor.path.partition("?")[0])
            to = tracing.destination(job.connections[executor.connection])
            return f"{method} {template}".strip(), {"http.request.method": method, "url.template": template, **to}
        case McpExecutor():
            to = tracing.destination(job.connections[executor.connection])
            return f"tools/call {executor.tool}", {"mcp.method.name": "tools/call", **to}
        case PythonExecutor():
            return "executor.py", {}
    return None
