"""What a team gets of another's stdio servers, files, long calls, connected accounts and skill folders."""

import asyncio
import sys

import pytest

from agents_app.snapshot.refresh import snapshots
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.connections.editing import create_connection
from tests.harness import stdio_server
from tests.harness.clients import expect
from tests.harness.long_calls import has_progress, look_up
from tests.harness.media import PNG
from tests.harness.skill_folders import import_folder
from tests.services.grants.conftest import browser_of, connect, provider
from tests.services.long_calls.conftest import idle_runners, runners
from tests.services.long_calls.test_tasks import META, REVISION

__all__ = ["browser_of", "connect", "idle_runners", "look_up", "provider", "runners"]


@pytest.fixture(scope="module")
def ours(make_team):
    return make_team()


@pytest.fixture(scope="module")
def theirs(make_team):
    return make_team()


@pytest.fixture
def agent(theirs):
    with theirs.api.make_agent() as made:
        yield made


@pytest.fixture
def share(ours, theirs):
    return lambda executor, **more: ours.api.make_skill(
        executor=executor, allowlist=[f"team:{theirs.name}", "*"], confirmation_policy="never", **more
    )


@pytest.fixture
def mcp(server):
    def send(agent, method, **params):
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": REVISION}
        headers["Mcp-Method"] = method
        if name := params.get("name") or params.get("taskId") or params.get("uri"):
            headers["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": META}}
        return agent.post(f"{server.url}/mcp", json=message, headers=headers).json()

    return send


def seen_by(team, call):
    """All that the team's people can read about the call."""
    page = f"/calls/{call['call_id']}"
    return str(expect(team.api.get(page))) + team.console.get(page).text + team.console.get(f"{page}/progress").text


@pytest.mark.parametrize(("tool", "timeout_s"), [("crash", 20), ("crash", 3600), ("hang", 1)])
def test_a_stdio_servers_command_and_output_stay_in_its_team(
    ours, theirs, agent, share, runners, look_up, unique, tool, timeout_s
):
    name, args = unique("up"), ["-S", stdio_server.__file__]
    create_connection(
        COMMAND_LINE, {"name": name, "kind": "mcp", "command": sys.executable, "args": args}, team=ours.name
    )
    call = look_up(agent.call(share({"type": "mcp", "connection": name, "tool": tool}, timeout_s=timeout_s)))
    assert call["status"] == "unknown"
    page = f"/connections/{name}"
    assert "stdio_server" in ours.console.get(page).text
    assert (theirs.console.get(page).status_code, theirs.api.get(page).status_code) == (404, 404)
    seen = str(call) + seen_by(theirs, call)
    assert [detail for detail in ("stdio_server", "no luck") if detail in seen] == []


def test_files_and_cut_results_reach_the_two_teams_alone(ours, theirs, agent, share, make_team, downstream, mcp):
    downstream.on("/inner/chart", PNG, headers={"Content-Type": "image/png"})
    downstream.on("/inner/rows", [{"id": number} for number in range(9)])
    http = {"type": "http", "connection": ours.api.make_connection(downstream.url), "method": "GET"}
    chart = agent.call(share(http | {"path": "/inner/chart"}))
    rows = agent.call(share(http | {"path": "/inner/rows"}, max_results=2))
    file, rest, third = f"/calls/{chart['call_id']}/files/1", {"call_id": rows["call_id"], "offset": 2}, make_team()
    assert agent.get(file).content == PNG and agent.call("read_result", rest)["status"] == "ok"
    assert [team.console.get(file).status_code for team in (ours, theirs, third)] == [200, 200, 404]
    seen = str([chart, rows]) + seen_by(theirs, chart) + seen_by(theirs, rows)
    assert [detail for detail in (downstream.url, "/inner/", http["connection"]) if detail in seen] == []
    with third.api.make_agent() as stranger:
        assert stranger.get(file).status_code == 404
        assert "There is no such call." in str(mcp(stranger, "tools/call", name="read_result", arguments=rest))


def test_a_long_call_shows_no_job_address_and_no_third_team_reaches_it(
    ours, theirs, agent, share, make_team, downstream, runners, look_up, mcp
):
    downstream.on("/inner/start", {}, status=202, headers={"Location": "/inner/jobs/1"})
    downstream.on("/inner/jobs/1", {"percent": 40}, status=202)
    http = {"type": "http", "connection": ours.api.make_connection(downstream.url), "method": "POST"}
    skill = share(http | {"path": "/inner/start", "poll": {"interval_s": 0.1, "percent_path": "percent"}})
    task = {"taskId": mcp(agent, "tools/call", name=skill)["result"]["taskId"]}
    call, third = look_up({"call_id": task["taskId"].partition(".")[0]}, has_progress), make_team()
    seen, page = str([call, mcp(agent, "tasks/get", **task)]) + seen_by(theirs, call), f"/calls/{call['call_id']}"
    with third.api.make_agent() as stranger:
        assert skill not in str(mcp(stranger, "tools/list")["result"])
        for method in ("tasks/get", "tasks/cancel"):
            assert mcp(stranger, method, **task)["error"]["message"] == "There is no such task."
        assert [each.post(f"{page}/cancel", json={}).status_code for each in (stranger, third.api)] == [404, 404]
    assert third.console.get(f"{page}/progress").status_code == 404
    assert expect(agent.get(page))["status"] == "running"
    mcp(agent, "tasks/cancel", **task)
    seen += str(look_up(call)) + seen_by(theirs, call)
    assert [detail for detail in (downstream.url, "/inner/") if detail in seen] == []


def test_an_account_serves_one_teams_agent_and_only_the_connections_team_manages_it(
    ours, theirs, agent, share, downstream, provider, connect
):
    downstream.on("/inner/me", lambda request: {"echo": request.headers["Authorization"]})
    connection = ours.api.make_connection(downstream.url, auth="per_user", oauth=provider.oauth)
    skill = share({"type": "http", "connection": connection, "method": "GET", "path": "/inner/me"})
    asked = agent.call(skill, user="ann")
    connect(asked, "ann")
    call, [token], [sent] = agent.call(skill, user="ann"), provider.valid, downstream.requests
    assert (call["status"], sent.headers["Authorization"]) == ("ok", f"Bearer {token}")
    with ours.api.make_agent() as own:
        assert own.call(skill, user="ann")["error"]["code"] == "SIGN_IN_REQUIRED"
    seen = str([asked, call]) + seen_by(theirs, asked) + seen_by(theirs, call)
    assert [detail for detail in (token, downstream.url, provider.url, "/inner/") if detail in seen] == []
    assert token not in seen_by(ours, call)

    grants, ann = f"/connections/{connection}/grants", {"user": "ann"}
    assert (theirs.api.get(grants).status_code, theirs.api.delete(grants, params=ann).status_code) == (404, 404)
    assert expect(ours.api.get(grants))["accounts"] == 1
    assert ours.api.delete(grants, params=ann).status_code == 204
    assert agent.call(skill, user="ann")["error"]["code"] == "SIGN_IN_REQUIRED"


def test_a_skill_folder_is_served_only_once_it_is_shared(ours, theirs, agent, mcp, unique):
    with ours.api.make_agent() as own:
        skill = import_folder(ours.api, own, unique("guide").replace("_", "-"))
        [listed] = mcp(own, "skills/list")["result"]["skills"]
    assert mcp(agent, "skills/list")["result"]["skills"] == []
    assert "error" in mcp(agent, "resources/read", uri=listed["uri"])
    expect(ours.api.patch(f"/skills/{skill}", json={"allowlist": [f"team:{theirs.name}"]}))
    assert "First." in str(mcp(agent, "resources/read", uri=listed["uri"])["result"])


@pytest.fixture
def unnotified(monkeypatch):
    """A worker that hears of no change, and so knows only what it asks the store."""
    monkeypatch.setattr(snapshots, "catch_up", lambda revision: asyncio.sleep(0))


@pytest.mark.parametrize("method", ["skills/list", "resources/read"])
@pytest.mark.parametrize("change", [{"enabled": False}, {"allowlist": []}], ids=["switched off", "no longer shared"])
def test_a_shared_folder_is_withdrawn_at_once(ours, theirs, agent, mcp, unique, unnotified, change, method):
    with ours.api.make_agent() as own:
        skill = import_folder(ours.api, own, name := unique("guide").replace("_", "-"))
    script = f"skill://{name}/scripts/run.sh"

    def is_served():
        params = {"uri": script} if method == "resources/read" else {}
        return script in str(mcp(agent, method, **params).get("result"))

    expect(ours.api.patch(f"/skills/{skill}", json={"allowlist": [f"team:{theirs.name}"]}))
    assert is_served()
    expect(ours.api.patch(f"/skills/{skill}", json=change))
    assert not is_served()
