"""Every call goes through here, whether it comes by REST, MCP, chat or the playground. Start reading at `run.py`."""

from agents_app.pipeline.execute import executors
from agents_app.pipeline.held_calls.decisions import decide, relay_decision
from agents_app.pipeline.held_calls.revealing import reveal
from agents_app.pipeline.logged_calls.reports import report
from agents_app.pipeline.logged_calls.settling import record_finding, resolve_conflict
from agents_app.pipeline.logged_calls.stored import claim_for_chat, lookup
from agents_app.pipeline.request import Answer, CallRequest, RuntimeCall
from agents_app.pipeline.results.reading import read_file, read_page
from agents_app.pipeline.rollouts.feedback import give_feedback
from agents_app.pipeline.run import batch, call, replay
from agents_app.pipeline.worker import ready, running

__all__ = [
    "Answer",
    "CallRequest",
    "RuntimeCall",
    "batch",
    "call",
    "claim_for_chat",
    "decide",
    "executors",
    "give_feedback",
    "lookup",
    "read_file",
    "read_page",
    "ready",
    "record_finding",
    "relay_decision",
    "replay",
    "report",
    "resolve_conflict",
    "reveal",
    "running",
]
