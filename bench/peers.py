"""Lists and calls beside FastMCP and Unleash, in one alternating run, with auth, precheck and the log on."""

import argparse
import shutil
import statistics
from contextlib import ExitStack

from bench import catalogue, rivals
from bench.load import Target, load, need, nginx
from tests.harness.server import Server

MCP_REVISION = "2026-07-28"
LAST, SKILL = catalogue.name(29), catalogue.name(0)

# Ours, the peer's, and the ratio that we aim for.
CONTESTS = [
    ("List, REST", "Unleash", 10),
    ("List, REST", "FastMCP list", 25),
    ("Call, REST", "FastMCP call", 3),
    ("List, MCP", "FastMCP list", 3),
    ("Call, MCP", "FastMCP call", 2),
]


def mcp(url, key, method, expect, **params):
    headers = {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": MCP_REVISION,
        "Mcp-Method": method,
        "X-User-Id": "user-$n",
    }
    meta = {"io.modelcontextprotocol/protocolVersion": MCP_REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
    return Target(url, "/mcp", expect, headers | ({"Mcp-Name": params["name"]} if params else {}), body)


def targets(stack):
    downstream, server = stack.enter_context(nginx()), stack.enter_context(Server())
    key, fastmcp = catalogue.stock(server, downstream).key, stack.enter_context(rivals.fastmcp(downstream))
    auth, call = {"Authorization": f"Bearer {key}"}, {"name": SKILL, "arguments": catalogue.ARGUMENTS}
    body = {"skill": SKILL, "arguments": catalogue.ARGUMENTS, "user": "user-$n", "id": "call_$n"}
    # No peer runs right after our calls, since counting them into the statistics would then slow the peer.
    found = {
        "FastMCP list": mcp(fastmcp, rivals.KEY, "tools/list", LAST),
        "FastMCP call": mcp(fastmcp, rivals.KEY, "tools/call", "shipped", **call),
        "Call, REST": Target(server.url, "/runtime/v1/calls", "shipped", auth, body),
        "Call, MCP": mcp(server.url, key, "tools/call", "shipped", **call),
        "List, MCP": mcp(server.url, key, "tools/list", LAST),
        "List, REST": Target(server.url, "/runtime/v1/tools?user=user-$n", LAST, auth),
    }
    if shutil.which("npm"):
        url, token = stack.enter_context(rivals.unleash())
        found["Unleash"] = Target(url, "/api/client/features", LAST, {"Authorization": token})
    return server, downstream, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    need("wrk", "nginx")
    with ExitStack() as stack:
        server, downstream, contestants = targets(stack)
        for target in contestants.values():
            load(target, 2)
        rounds = [
            {name: load(target, options.seconds) for name, target in contestants.items()} for _ in range(options.runs)
        ]
        alone = load(contestants["Call, REST"], options.seconds, connections=1).p50_ms
        direct = load(Target(downstream, "/", "shipped"), 1, connections=1).p50_ms
        (log,) = server.sql("SELECT count(*) FROM agents_app_call WHERE status = 'ok'")

    rate = {name: statistics.median(each[name].per_second for each in rounds) for name in contestants}
    print("| Requests/s | Ours | Peer | | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for ours, peer, target in CONTESTS:
        if peer in rate:
            ratio = rate[ours] / rate[peer]
            print(f"| {ours} | {rate[ours]:,.0f} | {peer} | {rate[peer]:,.0f} | {ratio:.1f} | {target} |")
    if "Unleash" not in rate:
        print("\nUnleash was left out, since npm was not found.")
    answered = sum(each[name].answers for each in rounds for name in ("Call, REST", "Call, MCP"))
    print(f"\nOn one connection a call takes {alone - direct:.2f} ms more than the downstream, at the median.")
    print(f"The log holds {log['count']:,} finished calls; {answered:,} were answered in the timed runs.")
    assert log["count"] >= answered


if __name__ == "__main__":
    main()
