"""MCP servers that bend the specification, and the parts of it that few servers use."""

from typing import Annotated

import pytest
from aiohttp import web
from mcp_types import ToolAnnotations
from pydantic import Field

from skills_app.core.formats import render_tool
from skills_app.core.values import jsontext
from skills_app.models import Skill
from tests.harness.clients import expect
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.media import PNG, in_base64
from tests.harness.waiting import wait_until


class Bent:
    """An older server with one session. `page` gives the names of the tools for a cursor, and the next cursor."""

    def __init__(self, page):
        self.page, self.session, self.handshakes = page, None, 0

    def __call__(self, request):
        sent = request.json if request.body else {}
        method, params = sent.get("method"), sent.get("params") or {}

        def answer(status=200, **outcome):
            body = {"jsonrpc": "2.0", "id": sent.get("id") if status == 200 else None} | outcome
            return web.json_response(body, status=status, headers={"mcp-session-id": self.session or ""})

        if not sent:
            return web.Response(status=405)
        if method == "initialize":
            self.handshakes += 1
            self.session = f"session-{self.handshakes}"
            about = {"name": "bent", "version": "1"}
            return answer(result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about})
        if request.headers.get("mcp-session-id", "") != self.session:
            return answer(400, error={"code": -32000, "message": "Bad Request: Server not initialized"})
        if method == "tools/call":
            return answer(result={"content": [{"type": "text", "text": self.session}]})
        if method != "tools/list":
            return web.Response(status=202)
        if (page := self.page(params.get("cursor"))) is None:
            return answer(error={"code": -32602, "message": "Invalid cursor"})
        tools = [{"name": f"bent_{name}", "description": "d", "inputSchema": {"type": "object"}} for name in page[0]]
        return answer(result={"tools": tools or None, "nextCursor": page[1]})


def preview(api, url):
    return api.post("/imports", json={"connection": api.make_connection(url, "mcp"), "dry_run": True})


@pytest.mark.parametrize(
    "page",
    [
        pytest.param({None: ("a", "x"), "x": ("b", "x")}.get, id="the last cursor repeats"),
        pytest.param({None: ("a", "x"), "x": ("b", "y"), "y": ("a", "x")}.get, id="the pages go round"),
        pytest.param(lambda cursor: ("ab", ""), id="an empty cursor starts again"),
        pytest.param({None: ("ab", "")}.get, id="an empty cursor is refused"),
        pytest.param({None: ("a", ""), "": ("b", None)}.get, id="an empty cursor leads on"),
        pytest.param({None: ("a", 1), "1": ("", 2), "2": ("b", None)}.get, id="numbers, and an empty page"),
        pytest.param(lambda cursor: ("" if cursor else "ab", f"{cursor}+"), id="new cursors without end"),
    ],
)
def test_paging_ends_with_every_tool_once(api, downstream, page):
    downstream.on("/bent", Bent(page))
    report = expect(preview(api, f"{downstream.url}/bent"))
    assert (report["created"], report["skipped"]) == (["bent_a", "bent_b"], [])


@pytest.mark.parametrize("losses", [1, 2])
def test_a_session_that_is_lost_between_pages(api, downstream, losses):
    def page(cursor):
        if not cursor and bent.handshakes <= losses:
            bent.session = None
        return ("b", None) if cursor else ("a", "x")

    downstream.on("/bent", bent := Bent(page))
    answer = preview(api, f"{downstream.url}/bent")
    if losses == 1:
        assert expect(answer)["created"] == ["bent_a", "bent_b"]
    else:
        assert "keeps losing its session" in expect(answer, 400)["error"]["message"]


def test_a_restarted_server_that_answers_400_gets_a_new_session(api, agent, make_skill, downstream):
    downstream.on("/bent", bent := Bent(None))
    connection = api.make_connection(f"{downstream.url}/bent", "mcp")
    skill = make_skill(executor={"type": "mcp", "connection": connection, "tool": "a"}, confirmation_policy="never")
    assert agent.call(skill)["result"] == "session-1"
    bent.session = None
    assert agent.call(skill)["result"] == "session-2"


@pytest.mark.parametrize("status", [404, 405, 500])
def test_a_url_that_is_no_mcp_server_is_reported_with_its_status(api, downstream, status):
    downstream.on("/page", b"<html>", status=status)
    assert f"HTTP {status}" in expect(preview(api, f"{downstream.url}/page"), 400)["error"]["message"]


def test_hints_are_kept_and_a_header_argument_reaches_the_server(api, agent, unique):
    def stock(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> dict[str, str]:
        return {"region": region}

    name = unique("stock")
    with mcp_server() as upstream:
        upstream.add_tool(stock, name, annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
        expect(api.post("/imports", json={"connection": api.make_connection(upstream.url, "mcp")}))
        expect(api.patch(f"/skills/{name}", json={"allowlist": [agent.name]}))
        assert agent.call(name, {"region": "华东"})["result"] == {"region": "华东"}
    definition = Skill.objects.get(name=name).live.definition
    listed = render_tool(definition, "mcp")
    assert listed["annotations"] == {"readOnlyHint": True, "openWorldHint": False}
    assert "x-mcp-header" in definition.parameters["properties"]["region"]
    assert "x-mcp-header" not in listed["inputSchema"]["properties"]["region"]


def test_a_listed_schema_keeps_its_long_decimals(api, downstream, unique):
    name, bent, limit = unique("pay"), Bent(lambda cursor: ("a", None)), "1234567890.1234567890123"
    schema = f'{{"type": "object", "properties": {{"amount": {{"type": "number", "maximum": {limit}}}}}}}'

    def serve(request):
        answer = bent(request)
        if "bent_a" in (answer.text or ""):
            answer.text = answer.text.replace("bent_a", name).replace('{"type": "object"}', schema)
        return answer

    downstream.on("/bent", serve)
    expect(api.post("/imports", json={"connection": api.make_connection(f"{downstream.url}/bent", "mcp")}))
    assert limit in jsontext.dumps(Skill.objects.get(name=name).live.definition.parameters)


@pytest.fixture
def answering(api, make_skill, downstream):
    """Makes an action whose server gives this answer to these methods, in its first session."""

    def make(answer, status=200, methods=("tools/call",)):
        bent = Bent(None)

        def serve(request):
            if request.body and request.json.get("method") in methods and bent.session == "session-1":
                return web.json_response({"jsonrpc": "2.0", "id": request.json["id"]} | answer, status=status)
            return bent(request)

        downstream.on("/bent", serve)
        executor = {"type": "mcp", "connection": api.make_connection(f"{downstream.url}/bent", "mcp"), "tool": "a"}
        return make_skill(executor=executor, confirmation_policy="never")

    return make


@pytest.mark.parametrize(
    ("status", "methods", "outcomes"),
    [
        (410, ("tools/call", "ping"), ["session-2", "session-2"]),
        (422, ("tools/call", "ping"), ["session-2", "session-2"]),
        (500, ("tools/call", "ping"), ["unknown", "session-2"]),
        (200, ("tools/call", "ping"), ["unknown", "session-2"]),
        pytest.param(422, ("tools/call",), ["failed", "failed"], id="the tool's own error"),
    ],
)
def test_a_session_that_is_lost_with_another_status_is_replaced(agent, answering, status, methods, outcomes):
    skill = answering({"error": {"code": -32001, "message": "Session not found"}}, status, methods)
    answers = [agent.call(skill, conversation="c1") for _ in outcomes]
    assert [answer.get("result") or answer["status"] for answer in answers] == outcomes


@pytest.mark.parametrize(
    ("written", "result", "files"),
    [
        ({"structuredContent": {"a": 1}}, {"a": 1}, []),
        ({"content": None, "isError": None, "structuredContent": {"a": 1}}, {"a": 1}, []),
        ({"content": "Done"}, "Done", []),
        ({"content": [{"type": "text", "text": {"a": 1}, "annotations": {"priority": 5}}]}, {"a": 1}, []),
        ({"content": [{"type": "table", "rows": [1]}]}, {"type": "table", "rows": [1]}, []),
        ({"content": ["Done", {"type": "image", "data": in_base64(PNG)}]}, "Done", ["image/png"]),
    ],
)
def test_a_result_with_a_slip_arrives(agent, answering, written, result, files):
    answer = agent.call(answering({"result": written}))
    assert (answer["result"], [file["type"] for file in answer.get("files", [])]) == (result, files)


def test_a_result_that_is_past_mending_is_named_and_logged(api, agent, answering):
    answer = agent.call(answering({"result": {"toolResult": "order 77"}}))
    assert (answer["status"], "content: Field required" in answer["error"]["message"]) == ("unknown", True)
    wait_until(lambda: "order 77" in api.get(f"/calls/{answer['call_id']}").text)


def test_arguments_as_deep_as_the_limit_reach_the_server(api, agent, make_skill, downstream):
    """The JSON-RPC message around them is two levels deeper than the limit."""
    downstream.on("/bent", Bent(None))
    executor = {"type": "mcp", "connection": api.make_connection(f"{downstream.url}/bent", "mcp"), "tool": "t"}
    skill = make_skill(executor=executor | {"read_only": True}, parameters={"tree": {"type": "array"}})
    inner = jsontext.MAX_DEPTH - 1
    arguments = f'{{"tree":{"[" * inner}{"]" * inner}}}'
    answer = agent.call(skill, arguments)
    assert answer["status"] == "ok", answer
    assert arguments.encode() in downstream.requests[-1].body
