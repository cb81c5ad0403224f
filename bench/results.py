"""A large result: how long its call takes, and how long another agent's small call waits on the same worker."""

import argparse
import json
import random
import time
from functools import partial

from bench.neighbours.bystander import bystander
from bench.timing import median_ms
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server


def answers(size):
    row = {"id": 0, "customer": "Shenzhen Trading", "status": "shipped", "total": 129.5, "note": "Leave at the door"}
    rows = [row | {"id": number} for number in range(size // len(json.dumps(row)))]
    return {
        "rows": json.dumps({"rows": rows, "next_cursor": "c2"}).encode(),
        "text": b"A line of a report.\n" * (size // 20),
        "file": b"%PDF-" + random.Random(0).randbytes(size),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--times", type=int, default=5)
    options = parser.parse_args()
    with Server("--workers", "1") as server, Downstream() as downstream:
        api = server.api
        agent, other, downstream.connection = api.make_agent(), api.make_agent(), api.make_connection(downstream.url)
        small = api.make_skill(allowlist=[other.name], executor={"type": "instructions"}, instructions="Hi.")
        works = {}
        for kind, content in answers(int(options.megabytes * 2**20)).items():
            downstream.on(f"/{kind}", content)
            name = api.make_skill(allowlist=[agent.name], executor=downstream.executor(f"/{kind}"), timeout_s=60)
            first = agent.call(name)
            assert first["status"] == "ok" and (first["truncated"] or first["files"]), first
            works[f"{kind}: call"] = partial(agent.call, name)
            if kind == "file":
                message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
                over_mcp = partial(agent.post, f"{server.url}/mcp", json=message)
                assert expect(over_mcp())["result"]["content"][1]["resource"]["blob"]
                assert agent.get(first["files"][0]["url"]).content == content
                works |= {
                    "file: call over MCP": over_mcp,
                    "file: download": partial(agent.get, first["files"][0]["url"]),
                }
            else:
                asked = {"call_id": first["call_id"], "path": "/rows" if kind == "rows" else "", "offset": 100}
                assert agent.call("read_result", asked)["result"]["content"]
                works[f"{kind}: read_result"] = partial(agent.call, "read_result", asked)
        print(f"{options.megabytes:g} MB, on {time.strftime('%Y-%m-%d')}")
        print(f"{'':24}{'median, ms':>12}{'longest small call, ms':>25}")
        for label, work in works.items():
            work()
            with bystander(server.port, other.key, small, *server.children("web")) as waits:
                median = median_ms(work, options.times, warm_up=0)
            assert not waits.failed
            print(f"{label:24}{median:12.0f}{waits.longest_s * 1000:25.0f}")


if __name__ == "__main__":
    main()
