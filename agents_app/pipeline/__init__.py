"""The one way in for a call, whether it comes by REST, MCP, the chat endpoint or the playground."""

from agents_app.pipeline.decisions import decide
from agents_app.pipeline.execute import executors
from agents_app.pipeline.lifecycle import ready, running
from agents_app.pipeline.messages import Answer, CallRequest
from agents_app.pipeline.reports import report, settle
from agents_app.pipeline.run import batch, call
from agents_app.pipeline.stored import claim_for_chat, lookup

__all__ = [
    "Answer",
    "CallRequest",
    "batch",
    "call",
    "claim_for_chat",
    "decide",
    "executors",
    "lookup",
    "ready",
    "report",
    "running",
    "settle",
]
