"""A skill registry as three plain functions, on one client that is set up from the AGENT_SKILLS_* variables."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Unpack

from agent_skills_client.client import Client
from agent_skills_client.values import Handler, Scope


@cache
def _client() -> Client:
    return Client()


def register_skill(name: str, description: str, parameters: Mapping[str, Any], handler: Handler, **fields: Any) -> None:
    _client().register_skill(name, description, parameters, handler, **fields)


def get_skill_definitions(**scope: Unpack[Scope]) -> list[Any]:
    return _client().get_skill_definitions(**scope)


def call_skill(name: str, arguments: Mapping[str, Any] | str | None = None, **scope: Unpack[Scope]) -> Any:
    return _client().call_skill(name, arguments, **scope)
