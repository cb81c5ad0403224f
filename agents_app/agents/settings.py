"""What an operator can set on an agent."""

from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict


class AgentSettings(Strict):
    description: str = Field("", max_length=2000)
    enabled: bool = True
    rate_limit: int | None = Field(None, ge=1, le=10_000_000, description="Calls a minute.")

    skill_limit: int = Field(20, ge=1, le=128, description="How many skills a selection offers.")
    find_skills: bool = Field(False, description="Offer the find_skills tool with each selection.")
    mcp_search_only: bool = Field(False, description="Show MCP clients only find_skills and call_skill.")

    sign_in: bool = Field(False, description="People can sign in to `/mcp/agents/NAME` from an MCP client.")
    sign_in_teams: list[str] = Field([], description="Only these teams' members can. If it is empty, everyone can.")

    connection: str = Field("", description="The openai connection behind the chat endpoint.")
    model: str = Field("", max_length=200)
    system_prompt: str = Field("", max_length=100_000)
    max_turns: int = Field(5, ge=1, le=50)
    time_zone: str = "UTC"
    extra_body: dict[str, Any] = {}

    @property
    def is_open_to_people(self) -> bool:
        return self.enabled and self.sign_in

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(Text("Give a time zone such as Asia/Shanghai.")) from None
        return name
