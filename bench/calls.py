"""The runtime at its usual size and at ten times that, and while it is busy with something else."""

import argparse
import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import aiohttp

from bench import catalogue
from bench.load import Target, load, need, nginx
from bench.pages_data import share_out
from bench.timing import median_ms
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server

_GROW = """
from skills_app.accounts.actor import COMMAND_LINE
from agents_app.agents import registry
from agents_app.releases import creating
from skills_app.changes.transaction import change
from skills_app.core.definition.fields import parse_definition
from skills_app.skills.drafts import Draft
for n in range({agents}):
    registry.create_agent(COMMAND_LINE, f"agent_{{n}}")
drafts = [Draft(parse_definition(dict({definition}, name=f"more_{{n}}"))) for n in range({skills})]
allowlists = [[{wide!r}] + [f"agent_{{(n + k) % {agents}}}" for k in range(3)] for n in range({skills})]
with change(COMMAND_LINE) as edit:
    creating.add_skills(edit, list(map(creating.NewSkill, drafts, allowlists)))
"""


def timed(work, times):
    return f"{median_ms(work, times):.1f} ms"


def describe(measured):
    return f"{measured.per_second:,.0f}/s, p50 {measured.p50_ms:.1f} ms, p99 {measured.p99_ms:.1f} ms"


def send(agent, body, path="/calls", status="ok"):
    answer = expect(agent.post(path, content=body))
    assert {call["status"] for call in answer.get("calls", [answer])} == {status}, answer


def single_requests(server, agent, downstream):
    api, allowed, skill = server.api, {"allowlist": [agent.name]}, catalogue.name(0)
    item = {"id": "c", "function": {"name": skill, "arguments": json.dumps(catalogue.ARGUMENTS)}}
    for size in (1, 10, 100):
        body = json.dumps({"tool_calls": [item] * size})
        yield f"A batch of {size}", timed(partial(send, agent, body, "/calls/batch"), 50)
    for size in (3, 30):
        executor = {"type": "workflow", "steps": [{"skill": skill}] * size}
        name = api.make_skill(parameters=catalogue.PARAMETERS, executor=executor, **allowed)
        body = json.dumps({"skill": name, "arguments": catalogue.ARGUMENTS})
        yield f"A workflow of {size} steps", timed(partial(send, agent, body), 50)
    executor = {"type": "http", "connection": api.make_connection(downstream), "method": "POST"}
    rows = {"anyOf": [{"type": "array", "items": catalogue.PARAMETERS}, {"type": "null"}]}
    parameters, many = {"text": {"type": "string"}, "rows": rows}, [catalogue.ARGUMENTS] * 20_000
    name = api.make_skill(parameters=parameters, executor=executor, kind="query", **allowed)
    for label, arguments, status in [
        ("100 KB of text", {"text": "订单 order " * 7_700}, "ok"),
        ("1 MB of text", {"text": "订单 order " * 77_000}, "ok"),
        ("100 KB of objects", {"rows": many[:2_000]}, "ok"),
        ("1 MB of objects", {"rows": many}, "ok"),
        ("1 MB of objects, the last one repaired", {"rows": [*many, {"order_id": "A", "limit": "5"}]}, "ok"),
        ("1 MB of objects, the last one masked", {"rows": [*many, {"order_id": "A", "password": "letmein"}]}, "ok"),
        ("1 MB of objects, the last one wrong", {"rows": [*many, {}]}, "rejected"),
        ("1 MB of objects, all but the first 200 wrong", {"rows": many[:200] + [{"limit": 0}] * 80_000}, "rejected"),
    ]:
        body = json.dumps({"skill": name, "arguments": json.dumps(arguments, ensure_ascii=False)}, ensure_ascii=False)
        yield f"A call with {label}", timed(partial(send, agent, body, status=status), 10)


def beside_slow_calls(server, agent, call, seconds):
    """Measure ordinary calls while a thousand others are always in flight, each waiting 2 s for a slow system."""
    with Downstream() as slow, ThreadPoolExecutor(1) as threads:
        slow.on("*", {}, delay=2)
        executor = {"type": "http", "connection": server.api.make_connection(slow.url)}
        body = {"skill": server.api.make_skill(executor=executor, timeout_s=30, allowlist=[agent.name])}
        done = threading.Event()

        async def keep_waiting(session, number):
            await asyncio.sleep(number / 500)
            while not done.is_set():
                async with session.post(f"{server.url}/runtime/v1/calls", json=body) as answer:
                    assert (await answer.json())["status"] == "ok"

        async def crowd():
            connector = aiohttp.TCPConnector(limit=0)
            async with aiohttp.ClientSession(connector=connector, headers=call.headers) as session:
                await asyncio.gather(*(keep_waiting(session, number) for number in range(1000)))

        waiting = threads.submit(asyncio.run, crowd())
        time.sleep(3)
        measured = load(call, seconds, connections=4)
        done.set()
        waiting.result()
    return describe(measured)


def while_saving(server, call, seconds):
    def release():
        path = f"/skills/{catalogue.name(1)}"
        number = expect(server.api.post(f"{path}/versions", json={"description": str(time.time())}), 201)["version"]
        expect(server.api.post(f"{path}/publish", json={"version": number}))

    yield "Saving and publishing a version", timed(release, 20)
    with ThreadPoolExecutor(1) as threads:
        measuring = threads.submit(load, call, seconds)
        while not measuring.done():
            release()
            time.sleep(0.5)
        yield "Calls, while a skill is released twice a second", describe(measuring.result())


def measure(server, downstream, options):
    agent, wide = catalogue.stock(server, downstream), server.api.make_agent()
    auth, seconds = {"Authorization": f"Bearer {agent.key}"}, options.seconds
    body = {"skill": catalogue.name(0), "arguments": catalogue.ARGUMENTS, "user": "user-$n"}
    call = Target(server.url, "/runtime/v1/calls", "shipped", auth, body)
    listing = Target(server.url, "/runtime/v1/tools?user=user-$n", catalogue.name(29), auth)
    full = body | {"conversation": "talk-$n", "message": "Where is my order A$n?"}
    keyed = Target(server.url, call.path, "shipped", auth | {"Idempotency-Key": "key-$n"}, full)
    load(call, 2)
    yield "Calls", describe(load(call, seconds))
    yield "Calls with a conversation, a message and a key", describe(load(keyed, seconds))
    yield from single_requests(server, agent, downstream)
    yield "Calls on 4 connections, beside 1,000 waiting calls", beside_slow_calls(server, agent, call, seconds)

    definition = {"description": catalogue.description(0), "parameters": catalogue.PARAMETERS}
    server.python(_GROW.format(agents=options.agents, skills=options.skills, wide=wide.name, definition=definition))
    share_out(server, options.teams)
    time.sleep(3)
    in_teams = f", in {options.teams} teams" if options.teams > 1 else ""
    yield f"**With {options.skills:,} more skills and {options.agents:,} agents{in_teams}**", ""
    yield "Lists of 30", describe(load(listing, seconds))
    yield f"One list of {options.skills:,}", timed(lambda: wide.get("/tools").raise_for_status(), 20)
    yield "Calls", describe(load(call, seconds))
    yield from while_saving(server, call, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--skills", type=int, default=10_000)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--teams", type=int, default=1)
    options = parser.parse_args()
    need("wrk", "nginx")
    with nginx() as downstream, Server() as server:
        print("| Two workers | Measured |\n|---|---|")
        for name, figure in measure(server, downstream, options):
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
