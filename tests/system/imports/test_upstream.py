"""Tools of a real MCP server are imported and called, and its changes are offered but never go live."""

import pytest

from tests.harness.clients import expect
from tests.harness.imports.files import grant, skill
from tests.harness.imports.mcp_server import READ_ONLY, add, close_issue, mcp_server
from tests.harness.jobs import send_job


@pytest.fixture
def upstream(api, unique):
    with mcp_server() as running:
        running.adding, running.closing = unique("math") + ".add", unique("close")
        running.add_tool(add, running.adding, annotations=READ_ONLY)
        running.add_tool(close_issue, running.closing)
        running.connection = api.make_connection(running.url, "mcp")
        running.skills = expect(api.post("/imports", json={"connection": running.connection}))["created"]
        yield running


def offers(api, upstream):
    listed = expect(api.get("/upstream-changes"))["results"]
    return [(offer["skill"], offer["version"]) for offer in listed if offer["connection"] == upstream.connection]


def check(api, upstream):
    return expect(api.post(f"/upstreams/{upstream.connection}/check"))


def change_description(upstream, description):
    upstream.remove_tool(upstream.adding)
    upstream.add_tool(add, upstream.adding, description=description, annotations=READ_ONLY)


def test_tools_are_imported_and_called_by_their_own_names(server, api, agent, upstream):
    adding, closing = upstream.skills
    grant(api, agent, upstream.skills)
    assert adding == upstream.adding.replace(".", "_")
    assert agent.call(adding, {"a": 2, "b": 3})["result"] == {"sum": 5}
    held = agent.call(closing, {"number": 7})
    assert held["status"] == "awaiting_confirmation"
    assert "closed 7" in agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True}).text
    assert "2 unchanged" in server.cli("import", "--connection", upstream.connection).stdout


def test_the_scheduled_check_offers_a_change_once_and_announces_it(
    server, api, upstream, downstream, unique, wait_until
):
    hook = {"name": unique("hook"), "url": f"{downstream.url}/hook", "events": ["upstream.changed"]}
    expect(api.post("/webhooks", json=hook), 201)
    name = upstream.skills[0]
    assert check(api, upstream)["problem"] is None and offers(api, upstream) == []

    change_description(upstream, "Adds, and does something else.")
    send_job(server, "check_upstreams")
    wait_until(lambda: offers(api, upstream))
    check(api, upstream)
    assert offers(api, upstream) == [(name, 2)]
    assert skill(api, name)["definition"]["description"] == "Adds two numbers."
    wait_until(lambda: any(name.encode() in request.body for request in downstream.requests))
    assert len(server.sql("SELECT 1 FROM skills_app_delivery WHERE data LIKE %s", [f"%{upstream.connection}%"])) == 1
    api.delete(f"/webhooks/{hook['name']}")

    expect(api.post(f"/skills/{name}/publish", json={"version": 2}))
    assert offers(api, upstream) == []


def test_an_offer_ends_when_it_is_dismissed_or_the_server_changes_back(api, upstream):
    name = upstream.skills[0]
    change_description(upstream, "First.")
    check(api, upstream)
    assert api.delete(f"/upstream-changes/{name}").status_code == 204
    check(api, upstream)
    assert offers(api, upstream) == []
    change_description(upstream, "Second.")
    check(api, upstream)
    assert offers(api, upstream) == [(name, 3)]
    change_description(upstream, "Adds two numbers.")
    check(api, upstream)
    assert offers(api, upstream) == []


def test_an_offer_outlasts_other_changes_to_its_skill_but_not_its_own_rollback(api, upstream):
    name = upstream.skills[0]
    change_description(upstream, "Changed.")
    check(api, upstream)
    assert api.post("/bulk/group", json={"skills": [name], "group": "maths"}).status_code == 204
    assert offers(api, upstream) == [(name, 4)]
    expect(api.post(f"/skills/{name}/versions", json={"timeout_s": 9}), 201)
    expect(api.post(f"/skills/{name}/publish", json={"version": 5}))
    check(api, upstream)
    check(api, upstream)
    assert offers(api, upstream) == [(name, 6)]

    live = expect(api.post(f"/skills/{name}/publish", json={"version": 6}))["definition"]
    assert (live["description"], live["group"], live["timeout_s"]) == ("Changed.", "maths", 9)
    expect(api.post(f"/skills/{name}/rollback", json={"version": 5}))
    check(api, upstream)
    assert offers(api, upstream) == []


def test_one_bad_tool_of_a_server_is_skipped(api, downstream, unique):
    good = unique("good")
    tools = [{"name": "bad", "inputSchema": {"type": "objekt"}}, {"name": good, "inputSchema": {"type": "object"}}]

    def answer(request):
        """By hand, since the official SDK would not serve such a tool."""
        info = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "old", "version": "1"}}
        result = {"initialize": info, "tools/list": {"tools": tools}}.get(request.json["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        return {"jsonrpc": "2.0", "id": request.json.get("id"), **outcome}

    downstream.on("/mcp", answer, method="POST")
    report = expect(api.post("/imports", json={"connection": api.make_connection(f"{downstream.url}/mcp", "mcp")}))
    assert report["created"] == [good] and "objekt" in report["skipped"][0]["reason"]


def test_new_and_removed_tools_and_an_outage_are_reported_and_change_no_skill(api, upstream, unique):
    extra = unique("extra")
    upstream.add_tool(add, extra)
    upstream.remove_tool(upstream.closing)
    state = check(api, upstream)
    assert (state["not_imported"], state["missing"]) == ([extra], [upstream.closing])
    assert api.get(f"/skills/{extra}").status_code == 404 and skill(api, upstream.closing)["enabled"]
    upstream.stop()
    assert "could not be listed" in check(api, upstream)["problem"]
    assert api.post("/imports", json={"connection": upstream.connection}).status_code == 400
