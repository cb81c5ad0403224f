"""What every feature is timed on."""

from tests.harness.browser import account
from tests.harness.clients import Api, expect
from tests.harness.forms import Console

REVISION, TASKS = "2026-07-28", "io.modelcontextprotocol/tasks"
ORDER = {"order": {"type": "integer"}}


class Store:
    """The server, the system behind its skills, a collector of spans, one agent, an admin and a reviewer."""

    def __init__(self, server, system, collector):
        self.server, self.system, self.collector = server, system, collector
        self.api, self.agent = server.api, server.api.make_agent()
        self.console, self.reviewer_console = Console(server), Console(server, "editor")
        self.reviewer = Api(server.url, server.token_of(account(server, "editor")))
        system.connection = self.api.make_connection(system.url)
        system.on("/orders", lambda request: {"order": int(request.query["order"])})

    def skill(self, executor, **fields):
        return self.api.make_skill(executor=executor, allowlist=[self.agent.name], **fields)

    def add_version(self, skill, **changes):
        return expect(self.api.post(f"/skills/{skill}/versions", json=changes), 201)

    def mcp(self, method, user="ann", meta=None, **params):
        envelope = {"protocolVersion": REVISION, "clientCapabilities": {"extensions": {TASKS: {}}}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()} | (meta or {})
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": REVISION}
        headers |= {"Mcp-Method": method, "X-User-Id": user}
        if subject := params.get("name") or params.get("uri") or params.get("taskId"):
            headers["Mcp-Name"] = subject
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
        return expect(self.agent.post(f"{self.server.url}/mcp", json=message, headers=headers))["result"]
