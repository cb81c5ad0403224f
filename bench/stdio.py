"""What the gateway adds to a warm call of a stdio MCP server, against the same call from the SDK's own client."""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from bench.timing import median_ms
from tests.harness import outside
from tests.harness.clients import expect
from tests.harness.server import Server

TOOL, ARGUMENTS = "get_current_time", {"timezone": "UTC"}
TARGET_MS = 2
ROUNDS = 5


def through_gateway(stack, command):
    """Two ways to call: the stdio skill, and a skill that runs nothing."""
    server = stack.enter_context(Server())
    agent = stack.enter_context(server.api.make_agent())
    file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "mcp.json")
    file.write_text(json.dumps({"mcpServers": {"time": {"command": command}}}))
    server.cli("import", file)
    expect(server.api.patch(f"/skills/{TOOL}", json={"allowlist": [agent.name]}))
    nothing = server.api.make_skill(allowlist=[agent.name], executor={"type": "instructions"}, instructions="12:00")

    def call(skill, arguments):
        answer = expect(agent.post("/calls", json={"skill": skill, "arguments": arguments}))
        assert answer["status"] == "ok", answer

    return partial(call, TOOL, ARGUMENTS), partial(call, nothing, {})


def directly(stack, command):
    """Returns a function that gives the median of some calls. They are timed inside the client's event loop."""
    portal = stack.enter_context(start_blocking_portal())
    client = Client(StdioServerParameters(command=command), mode="legacy")
    stack.enter_context(portal.wrap_async_context_manager(client))

    async def median(times):
        took = []
        for _ in range(times):
            started = time.perf_counter()
            assert not (await client.call_tool(TOOL, ARGUMENTS)).is_error
            took.append((time.perf_counter() - started) * 1000)
        return statistics.median(took)

    return partial(portal.call, median)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=200, help="calls in each of the alternating rounds")
    times = parser.parse_args().times
    command = str(outside.python_packages("mcp-python") / "bin/mcp-server-time")
    with ExitStack() as stack:
        (stdio, nothing), direct = through_gateway(stack, command), directly(stack, command)
        rounds = [(direct(times), median_ms(nothing, times), median_ms(stdio, times)) for _ in range(ROUNDS + 1)]
    alone, empty, whole = map(statistics.median, zip(*rounds[1:], strict=True))
    print("| `mcp-server-time` | Median | Target |\n|---|---|---|")
    print(f"| Directly, from the SDK's client | {alone:.2f} ms | |")
    print(f"| Through the runtime API | {whole:.2f} ms | |")
    print(f"| Added in all, with HTTP, the precheck and the log | {whole - alone:.2f} ms | at most {TARGET_MS} ms |")
    print(f"| Of that, what a skill that runs nothing costs too | {empty:.2f} ms | |")
    print(f"| Added by the stdio path itself | {whole - alone - empty:.2f} ms | |")


if __name__ == "__main__":
    main()
