"""Which versions are known to do nothing but read. Only those are run a second time, by a rescue or a replay."""

from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.definition.fields import LONG_S, Definition, HttpExecutor, McpExecutor, PythonExecutor
from skills_app.core.definition.workflows import MAX_NESTING


def acts_as_user(snapshot: Snapshot, definition: Definition) -> bool:
    """Whether it sends a user's token. Only that user's own call has the token, so the server cannot repeat it."""
    for name in definition.connections:
        if (connection := snapshot.connections.get(name)) and connection.auth != "shared":
            return True
    return False


def only_reads(snapshot: Snapshot, tool: Tool, depth: int = 0) -> bool:
    """Whether running this version again is harmless and cheap. A long query costs too much.

    A Python skill must declare `read_only`, since its kind is `query` by default, whatever its code does.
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
