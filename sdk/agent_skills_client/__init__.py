"""Give an agent the skills kept in an agent-skills server."""

from agent_skills_client.async_client import AsyncClient
from agent_skills_client.client import Client
from agent_skills_client.registry import call_skill, get_skill_definitions, register_skill
from agent_skills_client.values import Call, File, Progress, Refused, SkillError, SkillsError, Unreachable

__all__ = [
    "AsyncClient",
    "Call",
    "Client",
    "File",
    "Progress",
    "Refused",
    "SkillError",
    "SkillsError",
    "Unreachable",
    "call_skill",
    "get_skill_definitions",
    "register_skill",
]
