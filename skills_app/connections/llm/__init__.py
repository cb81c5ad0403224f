"""The one model client, shared by chat, evaluations and prompt skills.

Callers write and read Chat Completions' form, whichever API the model turns out to need.
"""

from skills_app.connections.llm.client import MAX_TOOLS, complete
from skills_app.connections.llm.completion import NATIVE, Completion, Message, OnDelta, without_native
from skills_app.connections.llm.history import NO_RESULT
from skills_app.connections.llm.names import default_model

__all__ = [
    "MAX_TOOLS",
    "NATIVE",
    "NO_RESULT",
    "Completion",
    "Message",
    "OnDelta",
    "complete",
    "default_model",
    "without_native",
]
