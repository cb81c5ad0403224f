"""The tools that are offered to the model for one user message."""

from dataclasses import dataclass, replace
from typing import Any, Self

from agents_app.chat.messages import Chat
from agents_app.pipeline import Answer
from agents_app.pipeline.access import exact_tool
from agents_app.routing import selection
from agents_app.snapshot import read_result
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.connections.llm import MAX_TOOLS, Message
from skills_app.core.errors import Invalid
from skills_app.core.formats import render_tool
from skills_app.core.text import Text


@dataclass
class Offer:
    snapshot: Snapshot
    chat: Chat
    tools: list[Tool]
    own: dict[str, Message]
    """The request's own functions, by name."""

    @classmethod
    async def select(cls, snapshot: Snapshot, chat: Chat, message: str) -> Self:
        if chat.tool_choice == "none":
            return cls(snapshot, chat, [], {})
        caller = chat.caller
        # A skill wins over a request's tool of the same name, so that its calls are checked and logged.
        own = {tool["function"]["name"]: tool for tool in chat.own_tools}
        own = {name: tool for name, tool in own.items() if not snapshot.resolve(caller, name).tool}
        limit = max(1, min(snapshot.agents[caller.agent].skill_limit, MAX_TOOLS - len(own)))
        selected = await selection.select(snapshot, caller, message, limit, best_first=False)
        tools = {tool.name: tool for tool in selected.tools}
        if required := snapshot.resolve(caller, chat.required_tool).tool:
            tools[required.name] = required
        for name, number in chat.versions.items():
            allowed = snapshot.resolve(caller, name).reason in ("", "unpublished")
            if allowed and (chosen := await exact_tool(snapshot, name, number)):
                tools[name] = chosen
        own = {name: tool for name, tool in own.items() if name not in tools}
        # Core, temporary and chosen skills do not count towards the limit. If the total is more than a model takes, the
        # lowest ranked skills are dropped.
        needed = {chat.required_tool, *chat.versions, "find_skills"}
        spare = [name for name in tools if name not in needed]
        while spare and len(tools) + len(own) > MAX_TOOLS:
            del tools[spare.pop()]
        if len(tools) + len(own) > MAX_TOOLS:
            raise Invalid.by_field({"tools": [Text("A model can be offered at most {limit} tools.", limit=MAX_TOOLS)]})
        return cls(snapshot, chat, list(tools.values()), own)

    @property
    def names(self) -> list[str]:
        return [*(tool.name for tool in self.tools), *self.own]

    def is_action(self, call: Message) -> bool:
        name = call["function"]["name"]
        tool = next((tool for tool in self.tools if tool.name == name), None)
        tool = tool or self.snapshot.resolve(self.chat.caller, name).tool
        return tool is not None and tool.definition.is_action

    def for_required_call(self) -> Self:
        """The tools among which the model must choose. Raises if the request's `tool_choice` leaves none."""
        name = self.chat.required_tool
        tools = [tool for tool in self.tools if name in ("", tool.name)]
        own = {own_name: tool for own_name, tool in self.own.items() if name in ("", own_name)}
        if not tools and not own:
            raise Invalid.by_field({"tool_choice": [Text("No such skill or function is offered.")]})
        return replace(self, tools=tools, own=own)

    def rendered(self) -> list[Any]:
        return [*(render_tool(tool.definition, "openai") for tool in self.tools), *self.own.values()]

    def add_found(self, answers: list[Answer]) -> None:
        """Offer the skills that `find_skills` found, from the next turn on, and `read_result` once a result is cut."""
        name = read_result.TOOL.name
        is_free = name not in self.names and name not in self.snapshot.skills and len(self.names) < MAX_TOOLS
        if is_free and self.chat.tool_choice != "none" and any(answer.truncated for answer in answers):
            self.tools.append(read_result.TOOL)
        for answer in answers:
            is_search = answer.skill == "find_skills" and answer.version == 0 and isinstance(answer.result, dict)
            for found in answer.result.get("skills", []) if is_search else []:
                tool = self.snapshot.resolve(self.chat.caller, found.get("name", "")).tool
                if tool and tool.name not in self.names and len(self.names) < MAX_TOOLS:
                    self.tools.append(tool)
