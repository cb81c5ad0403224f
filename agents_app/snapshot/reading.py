"""Which versions are known only to read. Nothing else is ever run a second time, by a rescue or a replay."""

from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.definition.fields import LONG_S, Definition, HttpExecutor, McpExecutor, PythonExecutor
from skills_app.core.definition.workflows import MAX_NESTING


def acts_as_user(snapshot: Snapshot, definition: Definition) -> bool:
    """Only the user's own call gets their token, so the server can never repeat such a call."""
    for name in definition.connections:
        if (connection := snapshot.connections.get(name)) and connection.auth != "shared":
            return True
    return False


def only_reads(snapshot: Snapshot, tool: Tool, depth: int = 0) -> bool:
    """A Python skill must say so itself, since `query` is its kind by default, whatever its code does.

    A long query does not count, since it costs too much to run again.
    """
    definition, executor = tool.definition, tool.definition.executor
    if definition.is_action or definition.timeout_s > LONG_S or depth > MAX_NESTING:
        return False
    if acts_as_user(snapshot, definition):
        return False
    if not definition.steps:
        return isinstance(executor, HttpExecutor | McpExecutor) or (
            isinstance(executor, PythonExecutor) and executor.read_only
        )
    steps = [snapshot.skills.get(step.skill) for step in definition.steps]
    return all(step and all(only_reads(snapshot, served, depth + 1) for served in step.tools) for step in steps)
