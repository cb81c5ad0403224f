"""The MCP configuration that each desktop client takes. They differ in their keys, and in how they read a secret."""

import json
from typing import Any

from skills_app.files.naming import slug


def configurations(agent: str, url: str, key: str) -> dict[str, str]:
    """`key` names the environment variable that holds the agent's key."""
    name = slug(agent) or "skills"  # Clients put it in tools' names, where only ASCII is allowed.

    def bearer(variable: str) -> dict[str, Any]:
        return {"headers": {"Authorization": f"Bearer ${{{variable}}}"}}

    # Claude Desktop can only start local programs, so it reaches the server through the bridge `mcp-remote`. It does
    # not pass on the user's environment, and on Windows it splits an argument at a space. So the header's value is
    # given as a variable in the file, and the bridge fills it in.
    bridge = ["-y", "mcp-remote", url, "--header", "Authorization:${AUTHORIZATION}"]
    bridge += ["--allow-http"] if url.startswith("http:") else []
    started = {"command": "npx", "args": bridge, "env": {"AUTHORIZATION": "Bearer PASTE_THE_KEY"}}
    prompt = {"type": "promptString", "id": f"{name}-key", "description": f"The key of {agent}", "password": True}
    files = {
        "claude_code": {"mcpServers": {name: {"type": "http", "url": url} | bearer(key)}},
        "claude_desktop": {"mcpServers": {name: started}},
        "cursor": {"mcpServers": {name: {"url": url} | bearer(f"env:{key}")}},
        "vs_code": {"inputs": [prompt], "servers": {name: {"type": "http", "url": url} | bearer(f"input:{name}-key")}},
        "gemini_cli": {"mcpServers": {name: {"httpUrl": url} | bearer(key)}},
    }
    codex = f'[mcp_servers.{name}]\nurl = "{url}"\nbearer_token_env_var = "{key}"'
    return {client: json.dumps(file, indent=2, ensure_ascii=False) for client, file in files.items()} | {"codex": codex}
