"""A chat request, and the reply that the loop builds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agents_app.pipeline import Answer
from agents_app.snapshot.tools import Tool
from skills_app.accounts.actor import Actor
from skills_app.connections.llm import Message, without_native
from skills_app.core.calls.trace_context import NO_TRACE, Trace
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Invalid, TooLarge
from skills_app.core.text import Text

MAX_ITEMS = 10_000
_ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True)
class Chat:
    caller: Caller
    messages: list[Message]
    """The conversation as the client has seen it, in OpenAI's form."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Sampling settings, which go to the model as they are."""
    own_tools: Sequence[Message] = ()
    """The request's own `tools`, whose calls are handed back unchecked."""
    tool_choice: Literal["auto", "none", "required"] = "auto"
    required_tool: str = ""
    """With `required`, the one tool that the model must call. Empty lets it choose."""
    key: str | None = None
    trace: Trace = NO_TRACE
    operator: Actor | None = None
    """Who is trying the agent in the playground."""
    versions: Mapping[str, int] = field(default_factory=dict)
    """The playground's chosen versions."""


@dataclass
class Turn:
    """One request to the model, and the calls that it made."""

    offered: list[Tool]
    message: Message
    answers: list[Answer] = field(default_factory=list)


@dataclass
class Reply:
    message: Message = field(default_factory=dict)
    finish_reason: str = "stop"
    usage: dict[str, int] = field(default_factory=dict)
    resumed: list[Answer] = field(default_factory=list)
    """The calls that the last reply left open, in their present state."""
    turns: list[Turn] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    """The questions that the user's next message will answer."""

    @property
    def answers(self) -> list[Answer]:
        return [*self.resumed, *(answer for turn in self.turns for answer in turn.answers)]


def checked_messages(messages: Any) -> list[Message]:
    if not isinstance(messages, list) or not messages:
        raise Invalid.by_field({"messages": [Text("Expected a list.")]})
    if len(messages) > MAX_ITEMS or sum(map(_items_in, messages)) > MAX_ITEMS:
        raise TooLarge(Text("A chat holds at most {limit} messages, parts and calls in all.", limit=f"{MAX_ITEMS:,}"))
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or message.get("role") not in _ROLES or not _well_formed(message):
            fault = Text("Expected a chat message: a role, and content that is text or a list of parts.")
            raise Invalid.by_field({f"messages.{index}": [fault]})
    return [without_native(message) for message in messages]


def _items_in(message: Any) -> int:
    lists = (message.get("content"), message.get("tool_calls")) if isinstance(message, dict) else ()
    return 1 + sum(len(each) for each in lists if isinstance(each, list))


def _well_formed(message: Message) -> bool:
    content = message.get("content")
    lists = [message.get("tool_calls") or [], [] if isinstance(content, str | None) else content]
    return all(isinstance(items, list) and all(isinstance(item, dict) for item in items) for items in lists)


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(str(part.get("text", "")) for part in content)
