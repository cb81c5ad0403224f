"""Importing an `mcpServers` file, and remote servers that are older or busy."""

import json
import sys
import time

import pytest
from aiohttp import web
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models.imports import Import
from console.management.local_store import LocalStore
from console.terminal import files
from skills_app.models import Connection
from tests.harness import stdio_server
from tests.harness.clients import expect
from tests.harness.imports.files import upload
from tests.harness.imports.mcp_server import add, mcp_server

SCRIPTED = {"command": sys.executable, "args": ["-S", stdio_server.__file__]}


@pytest.fixture
def on_the_server(tmp_path):
    def run(servers, dry_run=False, publish=False):
        (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return LocalStore().import_files(files.read(file, ""), {"dry_run": dry_run, "publish": publish})

    return run


def reasons(notes):
    return {note["source"].removeprefix("mcp.json: "): note["reason"] for note in notes}


def test_one_bad_server_does_not_stop_the_rest(on_the_server, unique, monkeypatch):
    good, broken = unique("good"), unique("broken")
    monkeypatch.setenv("OUR_TOKEN", "tok-123456")
    servers = {
        broken: {"command": sys.executable, "args": ["-Sc", "raise SystemExit('no database')"]},
        "off": SCRIPTED | {"disabled": True},
        "unset": SCRIPTED | {"env": {"A": "${NO_SUCH_VARIABLE}"}},
        good: SCRIPTED | {"env": {"API_TOKEN": "${env:OUR_TOKEN}"}},
    }
    assert on_the_server(servers, dry_run=True)["created"] and not Connection.objects.filter(name=good).exists()
    report = on_the_server(servers)
    assert (len(report["created"]), report["connections"]) == (len(stdio_server.TOOLS), [broken, good])
    skipped = reasons(report["skipped"])
    assert "no database" in skipped[broken] and "off" in skipped["off"] and "NO_SUCH_VARIABLE" in skipped["unset"]
    assert Connection.objects.get(name=good).unsealed().env == {"API_TOKEN": "tok-123456"}
    assert "tok-123456" not in json.dumps(report)


def test_a_connection_in_use_changes_only_with_publish_and_only_to_what_works(on_the_server, unique):
    name = unique("up")

    def stored_after(stated, **options):
        report = on_the_server({name: stated}, **options)
        return Connection.objects.get(name=name).unsealed().env, reasons(report["warnings"]).get(name, "")

    stored_after({"command": "a-typo"})
    assert stored_after(SCRIPTED | {"env": {"A": "1"}})[0] == {"A": "1"}
    env, warning = stored_after(SCRIPTED | {"env": {"A": "2"}})
    assert env == {"A": "1"} and "--publish" in warning
    assert stored_after({"command": "a-typo", "env": {"A": "2"}}, publish=True)[0] == {"A": "1"}
    assert stored_after(SCRIPTED | {"env": {"A": "2"}}, publish=True)[0] == {"A": "2"}


def test_an_upload_brings_remote_servers_and_runs_no_command(api, unique, tmp_path, open_console):
    remote, ran = unique("remote"), tmp_path / "ran"
    with mcp_server() as upstream:
        upstream.add_tool(add, unique("add"))
        servers = {
            remote: {"url": upstream.url, "headers": {"Authorization": "Bearer tok-123456"}},
            "local": {"command": "touch", "args": [str(ran)]},
            "nested": {"transport": {"type": "stdio", "command": "touch", "args": [str(ran)]}},
            "variable": {"url": upstream.url, "headers": {"A": "${PATH}"}},
        }
        content = json.dumps({"servers": servers}).encode()

        def preview(console):
            page = console.post("/imports", {"file": SimpleUploadedFile("mcp.json", content)}, follow=True)
            return page, Import.objects.get(id=page.request["PATH_INFO"].rpartition("/")[2])

        assert "Only an owner or an admin" in preview(open_console("editor"))[0].text
        page, job = preview(admin := open_console("admin"))
        assert b"tok-123456" not in bytes(job.content) + page.content
        admin.post(f"/imports/{job.id}", {"created": job.report["created"]})
        report = upload(api, content, "mcp.json")
    assert report["unchanged"] == job.report["created"] != []
    assert expect(api.get(f"/connections/{remote}"))["header_names"] == ["Authorization"]
    skipped = reasons(report["skipped"])
    assert "as code does" in skipped["local"] and "as code does" in skipped["nested"] and not ran.exists()
    assert "${PATH}" in skipped["variable"]


def test_a_server_of_the_older_transport_is_imported_and_called(api, agent, make_skill, unique):
    with mcp_server(older_transport=True) as upstream:
        upstream.add_tool(add, tool := unique("add"))
        name = unique("old")
        assert upload(api, {"mcpServers": {name: {"url": upstream.url}}}, "mcp.json")["created"] == [tool]
        executor = {"type": "mcp", "connection": name, "tool": tool}
        parameters = {"type": "object", "additionalProperties": True}
        skill = make_skill(executor=executor, parameters=parameters, confirmation_policy="never", timeout_s=60)
        assert agent.call(skill, {"a": 1, "b": 2})["result"] == {"sum": 3}
    assert agent.call(skill, {"a": 1, "b": 2})["status"] == "failed"


@pytest.mark.parametrize(
    ("endpoint", "words"), [("/messages?session=1", "older HTTP+SSE"), ("http://localhost:{port}/", "another address")]
)
def test_an_older_server_that_cannot_be_used_says_why(api, downstream, endpoint, words):
    greeting = f"event: endpoint\ndata: {endpoint.format(port=downstream.url.rpartition(':')[2])}\n\n".encode()
    downstream.on("/sse", greeting, method="GET", headers={"Content-Type": "text/event-stream"})
    downstream.on("/sse", b"", method="POST", status=405)
    connection = api.make_connection(f"{downstream.url}/sse", "mcp")
    assert words in expect(api.post("/imports", json={"connection": connection}), 400)["error"]["message"]
    assert not downstream.sent_to("/")


class BusyOnce:
    """Puts off the first request for one method, and notes when each request came."""

    def __init__(self, method):
        self.method, self.came, self.refused_at = method, [], None

    def __call__(self, request):
        sent = request.json if request.body else {}
        method = sent.get("method")
        self.came += [time.monotonic()] if method else []
        if method == self.method and not self.refused_at:
            self.refused_at = self.came[-1]
            return web.Response(status=429, headers={"Retry-After": "1"})
        about = {"name": "busy", "version": "1"}
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
            "tools/list": {"tools": []},
            "tools/call": {"content": [{"type": "text", "text": "done"}]},
        }
        if method not in results:
            return web.Response(status=202 if method == "notifications/initialized" else 400)
        return {"jsonrpc": "2.0", "id": sent["id"], "result": results[method]}


@pytest.mark.parametrize("method", ["server/discover", "notifications/initialized", "tools/list"])
def test_a_429_outside_a_call_is_waited_out(api, agent, make_skill, downstream, method):
    downstream.on("/busy", busy := BusyOnce(method))
    connection = api.make_connection(f"{downstream.url}/busy", "mcp")
    if method == "tools/list":
        assert expect(api.post(f"/connections/{connection}/test"))["ok"]
    else:
        executor = {"type": "mcp", "connection": connection, "tool": "a"}
        assert agent.call(make_skill(executor=executor, confirmation_policy="never", timeout_s=60))["result"] == "done"
    assert busy.came[busy.came.index(busy.refused_at) + 1] > busy.refused_at + 0.9


@pytest.mark.parametrize("kind", ["mcp", "http"])
def test_listing_and_testing_keep_to_the_rate_limit(api, downstream, kind):
    downstream.on("/slow", BusyOnce(None) if kind == "mcp" else {})
    connection = api.make_connection(f"{downstream.url}/slow", kind, rate_limit=1)
    assert expect(api.post(f"/connections/{connection}/test"))["ok"]
    sent = len(downstream.sent_to("/slow"))
    assert "1 calls a minute" in expect(api.post(f"/connections/{connection}/test"))["problem"]
    if kind == "mcp":
        assert (
            "1 calls a minute" in expect(api.post("/imports", json={"connection": connection}), 400)["error"]["message"]
        )
    assert len(downstream.sent_to("/slow")) == sent
