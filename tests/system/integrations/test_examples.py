"""The examples in the manual, and the snippets on an agent's page, run as a reader would run them."""

import json
import os
import re
import subprocess
import tomllib
from string import Template

import httpx2
import pytest

from tests.harness.clients import expect
from tests.harness.programs import run_program
from tests.harness.server import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def run(server, agent):
    return lambda code, typed="": run_program(
        code.replace("http://127.0.0.1:8000", server.url), typed, AGENT_SKILLS_KEY=agent.key
    )


def tools_by_configuration(text, key):
    [configuration] = json.loads(text.replace("${AGENT_SKILLS_KEY}", key))["mcpServers"].values()
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    answer = httpx2.post(configuration["url"], headers=configuration["headers"], json=listing, timeout=60)
    return [tool["name"] for tool in expect(answer)["result"]["tools"]]


def test_the_mcp_page(run, server, agent, make_skill, downstream, wait_until):
    skill = make_skill(parameters={"order_id": {"type": "string"}}, executor=downstream.executor("/{order_id}"))
    [code], [configuration] = blocks("mcp.md", "python"), blocks("mcp.md", "json")
    assert run(code.replace("order_query", skill)) == f"{[skill]}\n{{'ok': True}}\n"
    assert tools_by_configuration(configuration.replace("http://127.0.0.1:8000", server.url), agent.key) == [skill]


def test_the_chat_page(run, chatty, model, make_refund, make_skill, downstream):
    streaming, resuming = blocks("chat.md", "python")
    model.script("On its way.", model.calls((make_refund(), {"amount": 9})), model.calls((make_skill(), {})), "Done.")
    assert run(streaming) == "On its way."
    assert re.fullmatch(r"Refund ¥9\?\s+Reply yes or no\. \[#\w+\]Done\.\n", run(resuming, typed="yes\n"))
    assert len(downstream.requests) == 1


def test_the_executors_page(server, api, agent, make_skill, unique, downstream, model, tmp_path):
    def create(block, connection):
        definition = json.loads(block) | {"name": unique("example"), "confirmation_policy": "never"}
        definition["executor"]["connection"] = connection
        return make_skill(**definition)

    http, mcp, prompt = blocks("executors.md", "json")
    downstream.on("/orders/A1/notes", lambda sent: {"code": 0, "data": [sent.json, sent.headers["X-Tenant"]]})
    arguments = {"order_id": "A1", "text": "hi", "tenant": "t"}
    assert agent.call(create(http, downstream.connection), arguments)["result"] == [{"text": "hi"}, "t"]
    model.script('{"parties": ["A"]}')
    assert agent.call(create(prompt, model.connection), {"text": "..."})["result"] == {"parties": ["A"]}

    # The server's own /mcp stands in for the upstream.
    upstream = make_skill(parameters={"query": {"type": "string"}}, executor=downstream.executor())
    connection = api.make_connection(f"{server.url}/mcp", "mcp", headers={"Authorization": f"Bearer {agent.key}"})
    slow_start = mcp.replace('"search_issues", "read', f'"{upstream}", "read').replace("{", '{"timeout_s": 60,', 1)
    assert agent.call(create(slow_start, connection), {"query": "crash"})["result"] == {"ok": True}

    folder = tmp_path / unique("greet")
    folder.mkdir()
    (folder / "SKILL.md").write_text("Greets the user.")
    (folder / "schema.json").write_text('{"name": {"type": "string"}}')
    (folder / "executor.py").write_text(*blocks("executors.md", "python"))
    server.cli("import", folder, "--publish")
    expect(api.patch(f"/skills/{folder.name}", json={"allowlist": [agent.name]}))
    assert agent.call(folder.name, {"name": "Li"}, user="u1")["result"] == {"greeting": "Hello, Li"}
    assert agent.call(folder.name, {"name": "Li"})["error"]["code"] == "NO_USER"


def test_an_agents_snippets(run, api, chatty, make_skill, make_refund, downstream):
    make_refund(confirmation_policy="never")
    parameters = {"name": {"type": "string", "required": True, "examples": ["O'Brien $HOME"]}}
    skill = make_skill(parameters=parameters, executor=downstream.executor("/people"))
    code = expect(api.get(f"/agents/{chatty.name}/snippets"))
    variables = {"PATH": os.environ["PATH"], "AGENT_SKILLS_KEY": chatty.key}
    assert '"status":"ok"' in subprocess.check_output(["sh", "-c", code["curl"]], env=variables, text=True, timeout=120)
    assert "'ok': True" in run(code["client"])
    assert run(code["openai"]) == "OK\n"
    assert skill in tools_by_configuration(code["mcp"], chatty.key)
    assert [(sent.path, sent.query["name"]) for sent in downstream.requests] == [("/people", "O'Brien $HOME")] * 2
    assert chatty.key not in str(code)


def test_each_desktop_clients_configuration_reaches_the_agent(api, make_agent, unique):
    agent = make_agent(unique("客服.help"))
    skill = api.make_skill(allowlist=[agent.name], executor={"type": "instructions"})
    code = expect(api.get(f"/agents/{agent.name}/snippets"))

    def entry(client, section, variable):
        [(name, found)] = json.loads(code[client].replace(variable, agent.key))[section].items()
        assert re.fullmatch(r"[a-z-]+", name)
        return found

    [prompt] = json.loads(code["vs_code"])["inputs"]
    [codex] = tomllib.loads(code["codex"])["mcp_servers"].values()
    gemini = entry("gemini_cli", "mcpServers", "${AGENT_SKILLS_KEY}")
    desktop = entry("claude_desktop", "mcpServers", "PASTE_THE_KEY")
    _, _, address, _, header, *_ = desktop["args"]
    assert codex["bearer_token_env_var"] == "AGENT_SKILLS_KEY"
    for found in (
        entry("claude_code", "mcpServers", "${AGENT_SKILLS_KEY}"),
        entry("cursor", "mcpServers", "${env:AGENT_SKILLS_KEY}"),
        entry("vs_code", "servers", f"${{input:{prompt['id']}}}"),
        {"url": gemini["httpUrl"], "headers": gemini["headers"]},
        {"url": codex["url"], "headers": {"Authorization": f"Bearer {agent.key}"}},
        {"url": address, "headers": dict([Template(header).substitute(desktop["env"]).split(":")])},
    ):
        assert tools_by_configuration(json.dumps({"mcpServers": {"any": found}}), agent.key) == [skill]
