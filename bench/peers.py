"""Compares our lists and calls with MCP Toolbox's and FastMCP's, in turns. Our auth, precheck and log are on."""

import argparse
import statistics
from contextlib import ExitStack

from bench import catalogue, rivals
from bench.load import Target, load, need, nginx
from tests.harness.server import Server

MCP_REVISION = "2026-07-28"
LAST, SKILL = catalogue.name(29), catalogue.name(0)

# The ratio to Toolbox that we aim for.
TARGETS = {"list": 2, "call": 1}
CONNECTIONS = 32


def mcp(url, key, method, expect, **params):
    headers = {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": MCP_REVISION,
        "Mcp-Method": method,
        "X-User-Id": "user-$n",
    }
    meta = {"io.modelcontextprotocol/protocolVersion": MCP_REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    meta["io.modelcontextprotocol/clientInfo"] = {"name": "bench", "version": "1"}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
    return Target(url, "/mcp", expect, headers | ({"Mcp-Name": params["name"]} if params else {}), body)


def targets(stack):
    downstream, server = stack.enter_context(nginx()), stack.enter_context(Server())
    key, fastmcp = catalogue.stock(server, downstream).key, stack.enter_context(rivals.fastmcp(downstream))
    auth, call = {"Authorization": f"Bearer {key}"}, {"name": SKILL, "arguments": catalogue.ARGUMENTS}
    body = {"skill": SKILL, "arguments": catalogue.ARGUMENTS, "user": "user-$n", "id": "call_$n"}
    toolbox = stack.enter_context(rivals.toolbox(downstream))
    # No peer runs right after our calls, since counting them into the statistics would then slow the peer.
    found = {
        "Toolbox list": mcp(toolbox, rivals.KEY, "tools/list", LAST),
        "Toolbox call": mcp(toolbox, rivals.KEY, "tools/call", "shipped", **call),
        "FastMCP list": mcp(fastmcp, rivals.KEY, "tools/list", LAST),
        "FastMCP call": mcp(fastmcp, rivals.KEY, "tools/call", "shipped", **call),
        "REST call": Target(server.url, "/runtime/v1/calls", "shipped", auth, body),
        "MCP call": mcp(server.url, key, "tools/call", "shipped", **call),
        "MCP list": mcp(server.url, key, "tools/list", LAST),
        "REST list": Target(server.url, "/runtime/v1/tools?user=user-$n", LAST, auth),
    }
    return server, downstream, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--runs", type=int, default=4)
    options = parser.parse_args()
    need("wrk", "nginx", "npm")
    with ExitStack() as stack:
        server, downstream, contestants = targets(stack)
        for target in contestants.values():
            load(target, 2)
        rounds = [
            {name: load(target, options.seconds, CONNECTIONS) for name, target in contestants.items()}
            for _ in range(options.runs)
        ]
        alone = load(contestants["REST call"], options.seconds, connections=1).p50_ms
        direct = load(Target(downstream, "/", "shipped"), 1, connections=1).p50_ms
        (log,) = server.sql("SELECT count(*) FROM agents_app_call WHERE status = 'ok'")

    rate = {name: statistics.median(each[name].per_second for each in rounds) for name in contestants}
    print("| Requests/s | Ours | Toolbox | Ratio | Target | FastMCP | Ratio |\n|---|--:|--:|--:|--:|--:|--:|")
    for kind, target in TARGETS.items():
        toolbox, fastmcp = rate[f"Toolbox {kind}"], rate[f"FastMCP {kind}"]
        for name in (f"REST {kind}", f"MCP {kind}"):
            cells = (
                f"{toolbox:,.0f} | {rate[name] / toolbox:.2f} | {target} | {fastmcp:,.0f} | {rate[name] / fastmcp:.1f}"
            )
            print(f"| {name} | {rate[name]:,.0f} | {cells} |")
    answered = sum(each[name].answers for each in rounds for name in ("REST call", "MCP call"))
    print(f"\nOn one connection a call takes {alone - direct:.2f} ms more than the downstream, at the median.")
    print(f"The log holds {log['count']:,} finished calls; {answered:,} were answered in the timed runs.")
    assert log["count"] >= answered


if __name__ == "__main__":
    main()
