"""Example code for connecting an agent, which calls one of the agent's own skills. It never contains the key."""

import json
import shlex
from typing import Any

from django.conf import settings

from agents_app.snapshot.resolver import Snapshot
from console.shared import desktop_clients
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import Definition
from skills_app.core.schema.expectations import example
from skills_app.core.schema.shapes import Shapes
from skills_app.core.values import jsontext

KEY = "AGENT_SKILLS_KEY"
_FILL_IN = "FILL_IN"

_CURL = """\
curl {url}/runtime/v1/tools -H "Authorization: Bearer ${key}"

curl {url}/runtime/v1/calls -H "Authorization: Bearer ${key}" \\
  -H "Content-Type: application/json" \\
  -d {body}"""

_CLIENT = """\
import os
from agent_skills_client import Client  # pip install ./sdk, in a clone of the server's repository

skills = Client("{url}", key=os.environ["{key}"])
tools = skills.tools(user="u1")  # give these to your model, and its calls to skills.execute()
print(skills.call({skill!r}, {arguments!r}, user="u1"))"""

_OPENAI = """\
import os
from openai import OpenAI

client = OpenAI(base_url="{url}/runtime/v1", api_key=os.environ["{key}"])
messages = [{{"role": "user", "content": {message!r}}}]
reply = client.chat.completions.create(model={agent!r}, messages=messages, user="u1")
print(reply.choices[0].message.content)"""

_SYNC = """\
pip install ./sdk  # in a clone of the server's repository
agent-skills-client sync .claude/skills --url {url}"""


def snippets(snapshot: Snapshot, agent: str) -> dict[str, str]:
    url = settings.PUBLIC_URL.rstrip("/")
    offered = [tool.definition for tool in snapshot.offered(Caller(agent, "u1"))]
    # Pasting an example must change nothing, so it never calls an action.
    queries = (definition for definition in offered if not definition.is_action)
    chosen = min(queries, key=_drawbacks, default=None)
    skill = chosen.name if chosen else "SKILL_NAME"
    arguments = _arguments(chosen.visible_parameters) if chosen else {}
    body = shlex.quote(jsontext.dumps({"skill": skill, "arguments": arguments, "user": "u1"}))
    message = chosen.examples[0] if chosen and chosen.examples else "What can you do?"
    values = {"url": url, "key": KEY, "agent": agent, "skill": skill, "arguments": arguments}
    server = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer ${{{KEY}}}"}}
    return {
        "curl": _CURL.format(body=body, **values),
        "client": _CLIENT.format(**values),
        "openai": _OPENAI.format(message=message, **values),
        "mcp": json.dumps({"mcpServers": {agent: server}}, indent=2, ensure_ascii=False),
        **desktop_clients.configurations(agent, f"{url}/mcp", KEY),
        "sync": _SYNC.format(**values),
    }


def _drawbacks(definition: Definition) -> tuple[bool, ...]:
    """A sort key. The best example works as pasted: it needs no earlier call, no real user and no value filled in."""
    incomplete = _FILL_IN in _arguments(definition.visible_parameters).values()
    return definition.client_run, bool(definition.requires), incomplete, bool(definition.bind), not definition.core


def _arguments(parameters: dict[str, Any]) -> dict[str, Any]:
    shape = Shapes(parameters).root
    given = {name: example(child) for name, child in shape.properties.items() if name in shape.required}
    return {name: _FILL_IN if value is None else value for name, value in given.items()}
