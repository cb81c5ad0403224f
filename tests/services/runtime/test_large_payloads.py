"""Large arguments and results take ways of their own, off the event loop. They must arrive as small ones do."""

import asyncio
import gzip
import json
from typing import Any

import pytest
from aiohttp import web
from asgiref.sync import sync_to_async
from django import db

from console.runtime import bodies
from skills_app import encryption
from skills_app.executors.mcp.bulk import Bulk
from skills_app.offload import large_answers
from tests.harness import heavy_inputs as heavy
from tests.harness.clients import expect
from tests.harness.imports.mcp_server import mcp_server
from tests.services.test_mcp_transport import CURRENT, OLDER, ask

ROWS = heavy.items(12_000)


@pytest.mark.parametrize("older_transport", [False, True])
def test_an_mcp_upstream_gets_and_gives_them_whole(api, agent, make_skill, older_transport):
    def echo(items: list[Any]) -> dict[str, Any]:
        return {"items": items}

    with mcp_server(older_transport) as upstream:
        upstream.add_tool(echo)
        executor = {"type": "mcp", "connection": api.make_connection(upstream.url, "mcp"), "tool": "echo"}
        skill = make_skill(
            parameters=heavy.ITEMS, executor=executor | {"read_only": True}, max_results=12_000, max_chars=10**6
        )
        answer = agent.call(skill, ROWS)
    assert (answer["result"], answer["notes"]) == (ROWS, [])


def test_the_sdk_is_given_a_large_result_without_its_content():
    result = {"content": [{"type": "text", "text": "x" * 100_000}], "isError": True}
    line = b"data: %b\r\n" % json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()
    given = Bulk().take_from_events([b"id: 5\r\n", line, b"\r\n"])
    assert given == b'id: 5\r\ndata:{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[]}}\r\n\r\n'


def test_a_compressed_answer_of_an_mcp_upstream_is_limited_as_it_unpacks(api, agent, make_skill, downstream):
    def serve(request):
        if request.method == "POST" and request.json.get("method") == "tools/call":
            headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
            return web.Response(body=gzip.compress(b" " * 17_000_000, 1), headers=headers)
        return heavy.mcp_echo(request)

    downstream.on("*", serve)
    executor = {"type": "mcp", "connection": api.make_connection(downstream.url, "mcp"), "tool": "t", "read_only": True}
    assert "more than 16 MB" in agent.call(make_skill(executor=executor))["error"]["message"]


@pytest.mark.parametrize("revision", [CURRENT, OLDER])
def test_an_mcp_client_sends_and_gets_them_whole(server, agent, make_skill, downstream, revision):
    downstream.on("/", lambda request: request.json)
    parameters = {"type": "object", "properties": {"items": {"type": "array"}, "shop": {"type": "string"}}}
    limits = {"max_results": 12_000, "max_chars": 10**6, "bind": {"shop": "context.shop"}}
    skill = make_skill(parameters=parameters, executor=downstream.executor("/", "POST"), kind="query", **limits)
    call = {"name": skill, "arguments": ROWS, "_meta": {"agent-skills/context": {"shop": "east"}}}
    for _ in ("through the SDK", "a known form"):
        _, body = ask(server, agent, revision, "tools/call", call)
        assert body["result"]["structuredContent"] == ROWS | {"shop": "east"}
    status, body = ask(server, agent, revision, "tools/list", {"other": [0] * 50_000})
    assert (status, "50,000 values" in body["error"]["message"]) == (413, True)


def test_a_large_held_call_is_replayed_and_approved(agent, make_skill, downstream):
    skill = make_skill(parameters=heavy.ITEMS, executor=downstream.executor("/", "POST"), kind="action")
    first, again = (agent.call(skill, ROWS, user="u", headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert (again["call_id"], again["arguments"]) == (first["call_id"], ROWS)
    expect(agent.post(f"/calls/{first['call_id']}/confirm", json={"approve": True, "user": "u"}))
    assert [request.json for request in downstream.requests] == [ROWS]


def test_a_large_value_has_the_fingerprint_that_it_always_had():
    value = [ROWS, {"z": 1.5, "a": ["深圳", None, {}]}]
    assert encryption.fingerprint_json(value) == encryption.fingerprint(json.dumps(value, sort_keys=True))


def test_a_chat_is_limited_in_messages_and_parts(agent):
    message = {"role": "user", "content": [{"type": "text", "text": "Hi."}]}
    refused = agent.post("/chat/completions", json={"messages": [message] * 5001})
    assert "10,000 messages" in expect(refused, 413)["error"]["message"]


def test_a_download_counts_against_its_agent_until_it_is_read(agent, make_skill, downstream, monkeypatch):
    downstream.on("/", content := b"%PDF-" + bytes(600_000), headers={"Content-Type": "application/pdf"})
    (file,) = agent.call(make_skill(executor=downstream.executor()))["files"]
    monkeypatch.setattr(bodies, "MAX_BYTES_AT_ONCE", 10**6)
    assert [agent.get(file["url"]).content for _ in range(2)] == [content] * 2
    monkeypatch.setitem(bodies._held, agent.name, 600_000)
    assert agent.get(file["url"]).status_code == 429


def test_a_download_of_the_log_holds_no_database_connection(server, api, open_console):
    response = open_console("admin").get("/api/v1/calls.csv", headers={"Authorization": f"Bearer {api.token}"})
    held = server.portal.call(sync_to_async(lambda: db.connection.connection))  # In the thread that ran the view.
    assert (response.status_code, response.streaming, held) == (200, True, None)


def test_only_an_agents_own_large_answers_wait_for_room():
    async def read():
        large = large_answers.FREE_BYTES + 1
        first, *others, last = [large_answers.Room("busy") for _ in range(large_answers.AT_ONCE + 1)]
        for room in first, *others, large_answers.Room("other"):
            await room.wait_for(large)
        waiting = asyncio.create_task(last.wait_for(large))
        await large_answers.Room("busy").wait_for(large_answers.FREE_BYTES)
        await asyncio.sleep(0)
        assert not waiting.done()
        first.give_up()
        await waiting

    asyncio.run(asyncio.wait_for(read(), 30))
