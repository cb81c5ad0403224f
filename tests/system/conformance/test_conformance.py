"""The official MCP conformance suite, through the gateway. Its tools are in `tests/harness/conformance_tools.py`."""

import pytest

from tests.harness.conformance import adding_key, run_scenario
from tests.harness.conformance_tools import TOOLS
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.skill_folders import import_folder

pytestmark = pytest.mark.slow

SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "json-schema-2020-12",
    "dns-rebinding-protection",
    "http-header-validation",
    "tools-call-with-progress",
    "tools-call-elicitation",
    "input-required-result-basic-elicitation",
    # Two are left out. `tasks-required-task-error` needs a tool that refuses clients without tasks, and here those get
    # `check_call`. `tasks-status-notifications` has no checks yet, and skips on every server.
    "tasks-lifecycle",
    "tasks-capability-negotiation",
    "tasks-wire-fields",
    "tasks-request-state-removal",
    "tasks-request-headers",
    "tasks-dispatch-and-envelope",
    "tasks-mrtr-input",
    "tasks-mrtr-composition",
    "sep-2640-skills-enumeration",
    "sep-2640-skills-manifest",
    "sep-2640-skills-directory",
]


@pytest.fixture(scope="module")
def gateway(server, api):
    agent = api.make_agent()
    with mcp_server() as upstream, adding_key(f"{server.url}/mcp", agent.key) as url:
        connection = api.make_connection(upstream.url, "mcp")
        for name, (function, fields) in TOOLS.items():
            upstream.add_tool(function, name=name)
            executor = {"type": "mcp", "connection": connection, "tool": name, "read_only": True}
            api.make_skill(**{"name": name, "executor": executor, "allowlist": [agent.name]} | fields)
        import_folder(api, agent, "release_notes")
        yield url
    agent.close()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_check_passes_and_none_is_skipped(gateway, scenario, tmp_path):
    checks = [check for check in run_scenario(gateway, scenario, tmp_path) if check["status"] != "INFO"]
    assert checks
    assert [check for check in checks if check["status"] != "SUCCESS"] == []
