"""Compares an MCP call by a person who signed in with the same call made with a key. The two take turns."""

import argparse
import statistics
from dataclasses import replace

from bench import catalogue
from bench.load import load, need, nginx
from bench.peers import SKILL, mcp
from tests.harness.browser import account, session_cookies
from tests.harness.clients import expect
from tests.harness.server import Server
from tests.harness.signing_in import McpApp, plain_client


def targets(server, downstream):
    agent = catalogue.stock(server, downstream)
    expect(server.api.patch(f"/agents/{agent.name}", json={"sign_in": True}))
    with plain_client(server, cookies=session_cookies(server, account(server, ""))) as browser:
        token = McpApp(server, agent.name, browser).sign_in().tokens["access_token"]

    def call(secret):
        target = mcp(server.url, secret, "tools/call", "shipped", name=SKILL, arguments=catalogue.ARGUMENTS)
        return replace(target, headers=target.headers | {"X-User-Id": "one-user"})  # A token has one user too.

    return {"With a key": call(agent.key), "Signed in": replace(call(token), path=f"/mcp/agents/{agent.name}")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    need("wrk", "nginx")
    with nginx() as downstream, Server() as server:
        calls = targets(server, downstream)
        for target in calls.values():
            load(target, 2)
        rounds = [{name: load(target, options.seconds) for name, target in calls.items()} for _ in range(options.runs)]
    rates = {name: statistics.median(each[name].per_second for each in rounds) for name in calls}
    print("| An MCP call | Calls/s | Of a keyed call | Target |\n|---|--:|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / rates['With a key']:.0%} | {'90%' if name == 'Signed in' else ''} |")


if __name__ == "__main__":
    main()
