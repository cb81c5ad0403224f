"""Measures a call's disk space in the log, with indexes and dead rows, and the CPU that Postgres spends writing it.

Real calls are sent, by 10 agents to 30 skills, each with a user, a conversation of four calls, and a message.
"After a week" is the size in a large log once the call's key has expired and the indexes have been packed.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp
import psutil

from tests.harness.downstream import Downstream
from tests.harness.server import ROOT, Server

TARGET_BYTES = 600
CONNECTIONS = 32
MESSAGE = "Where is my order?"
# The size of the result, and whether the call has an Idempotency-Key.
KINDS = {"small": (40, False), "small, keyed": (40, True), "1 KB": (1024, False), "1 KB, keyed": (1024, True)}
PARAMETERS = {"properties": {"order_id": {"type": "string"}}}

_SIZES = """
    SELECT relname AS name, pg_relation_size(oid) AS bytes, relname ~ '^agents_app_call_open|^open_' AS is_open
    FROM pg_class WHERE relname ~ '^(agents_app_call|call_|open_|key_by_call)' AND relkind IN ('r', 'i') ORDER BY 2 DESC
"""


def arguments_of(number):
    return json.dumps({"order_id": f"SO-{number:08}"})


async def send(url, keys, skills, calls, keyed):
    draw, numbers = random.Random(0), iter(range(calls))

    async def keep_calling(session):
        for number in numbers:
            chat = random.Random(number // 4)
            headers = {"Authorization": f"Bearer {chat.choice(keys)}"}
            headers |= {"Idempotency-Key": f"{skills[0]}-{number}"} if keyed else {}
            body = {"skill": draw.choice(skills), "arguments": arguments_of(number), "id": f"call_{number:08}"}
            body |= {"user": f"user-{chat.randrange(100_000)}", "conversation": f"chat-{chat.getrandbits(40):010x}"}
            async with session.post(url, json=body | {"message": MESSAGE}, headers=headers) as response:
                assert (answer := await response.json()).get("status") == "ok", answer

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(keep_calling(session) for _ in range(CONNECTIONS)))


def writers_cpu_s(server):
    writers = server.sql("SELECT pid FROM pg_stat_activity WHERE query ~ '^\\s*WITH (given|judged)'")
    return sum(sum(psutil.Process(row["pid"]).cpu_times()[:2]) for row in writers)


def settled_bytes(server):
    server.sql("TRUNCATE agents_app_callkey")
    server.python("from agents_app.call_log.retention import partitions; partitions.pack(partitions.LATEST)")
    return sum(row["bytes"] for row in server.sql(_SIZES) if not row["is_open"])


def measure(server, downstream, options):
    api = server.api
    downstream.connection = api.make_connection(downstream.url)
    keys = [api.make_agent().key for _ in range(10)]
    settings = {"allowlist": ["*"], "executor": downstream.executor("/"), "parameters": PARAMETERS}
    skills = [api.make_skill(**settings) for _ in range(30)]
    print("| Call | Bytes a call | Payloads | The rest | After a week | Open calls, KB | Postgres CPU µs a call |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for kind in options.kinds:
        size, keyed = KINDS[kind]
        result = json.dumps({"status": "shipped", "note": random.Random(0).randbytes(size).hex()[: size - 33]})
        downstream.on("/", result.encode())
        tables = server.sql(
            "SELECT tablename FROM pg_tables WHERE tablename IN ('agents_app_call', 'agents_app_callkey')"
        )
        server.sql(f"TRUNCATE {', '.join(row['tablename'] for row in tables)}")
        empty, cpu_s = sum(row["bytes"] for row in server.sql(_SIZES) if not row["is_open"]), writers_cpu_s(server)
        asyncio.run(send(f"{server.url}/runtime/v1/calls", keys, skills, options.calls, keyed))
        cpu_us, sizes = (writers_cpu_s(server) - cpu_s) / options.calls * 1e6, server.sql(_SIZES)
        each = (sum(row["bytes"] for row in sizes if not row["is_open"]) - empty) / options.calls
        open_kb = sum(row["bytes"] for row in sizes if row["is_open"]) / 1024
        payloads = len(MESSAGE) + len(arguments_of(0)) + len(result)
        rest = each - payloads
        later = "" if options.revision else f"{(settled_bytes(server) - empty) / options.calls - payloads:,.0f}"
        print(f"| {kind} | {each:,.0f} | {payloads:,} | {rest:,.0f} | {later} | {open_kb:,.0f} | {cpu_us:.0f} |")
        for row in sizes if options.parts else ():
            if row["bytes"] > 8192:
                print(f"|   {row['name']} | {row['bytes'] / options.calls:,.0f} | | | | | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--parts", action="store_true", help="Also show each table and index.")
    parser.add_argument("--revision", help="Measure this git revision, and not the working tree.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        code = {}
        if options.revision:
            files = subprocess.run(["git", "archive", options.revision], cwd=ROOT, check=True, stdout=subprocess.PIPE)
            subprocess.run(["tar", "-x", "-C", folder], input=files.stdout, check=True)
            code = {"command": (sys.executable, str(Path(folder, "manage.py"))), "environ": {"PYTHONPATH": folder}}
        with Server("--workers", "1", **code) as server, Downstream() as downstream:
            measure(server, downstream, options)
    print(f"The target for the rest is {TARGET_BYTES} bytes.")


if __name__ == "__main__":
    main()
