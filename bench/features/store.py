"""What every feature is timed on."""

from tests.harness import connecting
from tests.harness.browser import account
from tests.harness.clients import Api, expect
from tests.harness.forms import Console

REVISION, WITH_TASKS = "2026-07-28", {"extensions": {"io.modelcontextprotocol/tasks": {}}}
ORDER = {"order": {"type": "integer"}}


class Store:
    """The server, the system behind its skills, a model, a collector of spans, an agent, an admin and a reviewer."""

    def __init__(self, server, system, model, collector):
        self.server, self.system, self.model, self.collector = server, system, model, collector
        self.api, self.agent = server.api, server.api.make_agent()
        self.console, self.reviewer_console = Console(server), Console(server, "editor")
        self.reviewer = Api(server.url, server.token_of(account(server, "editor")))
        system.connection = self.api.make_connection(system.url)
        model.connection = self.api.make_connection(model.url, "openai")
        system.on("/orders", lambda request: {"order": int(request.query["order"])})

    def new_agent(self):
        """For a feature whose cost depends on how many skills the agent has."""
        self.agent = self.api.make_agent()
        return self.agent

    def skill(self, executor, **fields):
        return self.api.make_skill(executor=executor, allowlist=[self.agent.name], **fields)

    def add_version(self, skill, **changes):
        return expect(self.api.post(f"/skills/{skill}/versions", json=changes), 201)

    def page(self, address):
        page = self.console.get(address)
        assert page.status_code == 200, f"{address} gave {page.status_code}"
        return page.text

    def submit(self, address, **form):
        """Send one of the console's forms, and return the address that it leads to."""
        sent = connecting.press(self.console, address, **form)
        assert sent.status_code == 302, sent.text
        return sent.headers["Location"]

    def mcp(self, method, user="ann", meta=None, **params):
        return expect(self.send_mcp(method, user, meta, **params))["result"]

    def send_mcp(self, method, user="ann", meta=None, capabilities=WITH_TASKS, **params):
        envelope = {"protocolVersion": REVISION, "clientCapabilities": capabilities}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()} | (meta or {})
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": REVISION}
        headers |= {"Mcp-Method": method, "X-User-Id": user}
        if subject := params.get("name") or params.get("uri") or params.get("taskId"):
            headers["Mcp-Name"] = subject
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
        return self.agent.post(f"{self.server.url}/mcp", json=message, headers=headers)
