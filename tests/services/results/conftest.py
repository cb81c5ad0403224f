import pytest

from tests.harness.clients import expect


@pytest.fixture
def serving(make_skill, downstream, unique):
    """A query whose downstream gives this answer."""

    def make(answer, headers=None, **fields):
        downstream.on(path := f"/{unique('path')}", answer, headers=headers)
        return make_skill(executor=downstream.executor(path), **fields)

    return make


@pytest.fixture
def mcp(server, agent):
    """The result of one request to /mcp."""

    def send(method, params=None, revision="2025-11-25", user="u1"):
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision, "X-User-Id": user}
        params = dict(params or {})
        if revision >= "2026":
            headers |= {"Mcp-Method": method, "Mcp-Name": params["name"]}
            prefix = "io.modelcontextprotocol/"
            params["_meta"] = {f"{prefix}protocolVersion": revision, f"{prefix}clientCapabilities": {}}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return expect(agent.post(f"{server.url}/mcp", json=message, headers=headers))["result"]

    return send
