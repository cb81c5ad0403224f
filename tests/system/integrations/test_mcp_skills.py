"""MCP's skills extension and its change notices, through the official client."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ResourcesListChanged, ResourceUpdated, ToolsListChanged

from tests.harness.clients import expect
from tests.harness.skill_folders import FILES, import_folder

ENVELOPE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


@asynccontextmanager
async def connected(server, agent, user="u1", mode="auto"):
    headers = {"Authorization": f"Bearer {agent.key}", "X-User-Id": user, "Connection": "close"}
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http, asyncio.timeout(60):
        transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
        async with Client(transport, mode=mode, extensions=[SkillsClientExtension()]) as client:
            yield client


def test_a_client_reads_its_own_version_of_every_file(server, api, agent, make_agent, make_skill, unique):
    skill = import_folder(api, agent, unique("release_notes"))
    import_folder(api, agent, skill, "Second.", publish=False)
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 0, "users": ["li"]}))
    make_skill()
    home = f"skill://{skill.replace('_', '-')}"

    async def read(user):
        async with connected(server, agent, user) as client:
            skills = client.extension(SkillsClientExtension)
            entry = await skills.get_skill(f"{home}/SKILL.md")
            assert entry.skill.frontmatter["metadata"] == {"build": "1e3", "agent-skills-name": skill}
            assert {path: (await skills.read_file(entry.skill, path)).content for path in FILES} == FILES
            children = (await skills.read_directory(home)).resources
            assert [child.uri for child in children] == [
                f"{home}/{name}" for name in ("SKILL.md", "assets", "references", "scripts")
            ]
            assert (await skills.list_skills()).skills == [entry.skill]
            return (await skills.read_file(entry.skill, "SKILL.md")).text.split()[-1]

    async def refused(agent, uri):
        async with connected(server, agent, mode="legacy") as client:
            with pytest.raises(MCPError) as refusal:
                await client.read_resource(uri)
        return refusal.value.code

    assert [asyncio.run(read(user)) for user in ("ann", "li")] == ["First.", "Second."]
    reads = expect(api.get("/calls", params={"skill": skill}))["results"]
    assert [(read["user"], read["version"], read["status"]) for read in reads] == [("li", 2, "ok"), ("ann", 1, "ok")]
    assert asyncio.run(refused(make_agent(), f"{home}/scripts/run.sh")) == -32602
    assert asyncio.run(refused(agent, f"{home}/../absent")) == -32602
    expect(api.patch(f"/skills/{skill}", json={"enabled": False}))
    assert asyncio.run(refused(agent, f"{home}/SKILL.md")) == -32602


def test_a_listener_hears_only_of_changes_to_its_own_lists(server, api, agent, make_skill, new_version, unique):
    text = import_folder(api, agent, unique("notes").replace("_", "-"))
    tool = make_skill(executor={"type": "instructions"}, confirmation_policy="always")
    uri = f"skill://{text}/SKILL.md"

    async def listen():
        async with AsyncExitStack() as stack:
            streams = {}
            # Each has a connection of its own, so they spread over both workers.
            for user in ("li", "ann", "bob", "eve"):
                client = await stack.enter_async_context(connected(server, agent, user))
                wanted = {"tools_list_changed": True, "resources_list_changed": True, "resource_subscriptions": [uri]}
                streams[user] = await stack.enter_async_context(client.listen(**wanted))

            api.make_skill(executor={"type": "instructions"})  # Not this agent's.
            expect(api.post(f"/skills/{tool}/publish", json={"version": new_version(tool, timeout_s=9)}))
            plan = {"version": new_version(tool, description="Reworded."), "percent": 0, "users": ["li"]}
            expect(api.put(f"/skills/{tool}/rollout", json=plan))
            assert await anext(streams["li"]) == ToolsListChanged()

            import_folder(api, agent, text, "Second.")
            for stream in streams.values():
                assert [await anext(stream), await anext(stream)] == [ResourcesListChanged(), ResourceUpdated(uri)]

            [key] = expect(api.get(f"/agents/{agent.name}"))["keys"]
            assert api.delete(f"/agents/{agent.name}/keys/{key['id']}").is_success
            for stream in streams.values():
                assert [event async for event in stream] == []

    asyncio.run(listen())


@pytest.mark.slow
def test_a_listener_does_not_hold_up_a_shutdown(start_server):
    server = start_server()
    agent = server.api.make_agent()
    method = "subscriptions/listen"
    params = {"notifications": {"toolsListChanged": True}, "_meta": ENVELOPE}
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    with agent.stream("POST", f"{server.url}/mcp", json=message, headers=headers) as stream:
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(events)["method"] == "notifications/subscriptions/acknowledged"
        server.stop()
        # A stream that outlasted the worker's grace would be cut off, without this orderly end.
        assert [event["result"]["resultType"] for event in events] == ["complete"]
