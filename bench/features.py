"""Times the features that no other benchmark covers, through each way in: small, and at ten times the size.

Each feature is a function of the size. It yields its rows as (what is timed, milliseconds), and checks every answer.
Its docstring says what the size counts, and is printed in the table.
"""

import argparse
import base64
import csv
import io
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from bench import pages_data
from bench.timing import median_ms, median_ms_over
from tests.harness import connecting
from tests.harness.browser import account
from tests.harness.clients import Api, expect
from tests.harness.collector import TRACEPARENT, Collector
from tests.harness.downstream import Downstream
from tests.harness.forms import Console
from tests.harness.imports.files import skill_md, upload, zip_of
from tests.harness.long_calls import PolledJob
from tests.harness.server import Server
from tests.harness.signing_in import plain_client
from tests.harness.waiting import unique, wait_until

REVISION, TASKS = "2026-07-28", "io.modelcontextprotocol/tasks"
ORDER = {"order": {"type": "integer"}}
once_ms = partial(median_ms, times=1, warm_up=0)


class Store:
    """The server, the system behind its skills, a collector of spans, one agent, an admin and a reviewer."""

    def __init__(self, server, system, collector):
        self.server, self.system, self.collector = server, system, collector
        self.api, self.agent = server.api, server.api.make_agent()
        self.console, self.reviewer_console = Console(server), Console(server, "editor")
        self.reviewer = Api(server.url, server.token_of(account(server, "editor")))
        system.connection = self.api.make_connection(system.url)
        system.on("/orders", lambda request: {"order": int(request.query["order"])})

    def skill(self, executor, **fields):
        return self.api.make_skill(executor=executor, allowlist=[self.agent.name], **fields)

    def add_version(self, skill, **changes):
        return expect(self.api.post(f"/skills/{skill}/versions", json=changes), 201)

    def mcp(self, method, user="ann", meta=None, **params):
        envelope = {"protocolVersion": REVISION, "clientCapabilities": {"extensions": {TASKS: {}}}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()} | (meta or {})
        headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": REVISION}
        headers |= {"Mcp-Method": method, "X-User-Id": user}
        if subject := params.get("name") or params.get("uri") or params.get("taskId"):
            headers["Mcp-Name"] = subject
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
        return expect(self.agent.post(f"{self.server.url}/mcp", json=message, headers=headers))["result"]


def call_log(store, calls):
    """calls in the log"""
    server, api, span = store.server, store.api, timedelta(days=pages_data.DAYS)
    shape = {"agents": 50, "skills": 100, "start": datetime.now(UTC) - span, "spacing": span / calls}
    server.sql("DELETE FROM agents_app_call")
    server.sql(pages_data.CALLS, shape | {"first": 0, "last": calls - 1})
    pages_data.forget_counts(server)
    server.python("from agents_app.call_log.statistics.rollups import roll_up; roll_up()")
    server.sql("VACUUM ANALYZE")

    def usage():
        assert sum(row["calls"] for row in expect(api.get("/statistics/usage?period=30d"))["agents"]) == calls

    def export(client):
        assert len(list(csv.DictReader(io.StringIO(client.get("/calls.csv").text)))) == calls

    def erase(user):
        assert expect(api.post("/erasures", json={"user": user}))["calls"] == calls // 50

    yield "Usage statistics for 30 days, API", median_ms(usage, 9)
    yield "The CSV export, API", once_ms(partial(export, api))
    yield "The CSV export, console", once_ms(partial(export, store.console))
    leavers = [f"leaver_{number}" for number in range(3)]
    some = "SELECT id FROM agents_app_call WHERE starts_with(\"user\", 'user_') ORDER BY md5(message) LIMIT %s"
    for user in leavers:
        server.sql(f'UPDATE agents_app_call SET "user" = %s WHERE id IN ({some})', [user, calls // 50])
    yield "Erasing a user who made 2% of them, API", median_ms_over(erase, leavers)
    assert not server.sql('SELECT id FROM agents_app_call WHERE "user" = ANY(%s)', [leavers])


def review(store, skills):
    """skills in the store"""
    server, api, revisions, waiting = store.server, store.api, {}, []
    stored = server.sql("SELECT count(*) FROM skills_app_skill")[0]["count"]
    upload(api, [{"name": f"tool_{n}", "description": f"Finds order {n}."} for n in range(stored, skills - 14)])
    names = [store.skill(store.system.executor()) for _ in range(14)]

    def save(name):
        revisions[name] = store.add_version(name, description=unique("Finds an order"))["revision"]

    def publish(name):
        waiting.append(expect(api.post(f"/skills/{name}/publish", json={"version": 2}), 202)["change_request"]["id"])

    def approve(request):
        decided = expect(store.reviewer.post(f"/change-requests/{request}/decision", json={"approve": True}))
        assert decided["status"] == "approved"

    def publish_in_console(name):
        sent = connecting.press(store.console, f"/skills/{name}/publish", version=2, expected_revision=revisions[name])
        waiting.append(int(sent.headers["Location"].removeprefix("/approvals/changes/")))

    def approve_in_console(request):
        sent = connecting.press(store.reviewer_console, f"/approvals/changes/{request}/decision", approve="true")
        assert "The change is applied" in store.reviewer_console.get(sent.headers["Location"]).text

    yield "Saving a version with review off, API", median_ms_over(save, names)
    expect(api.patch("/teams/default", json={"require_review": True}))
    yield "Saving a version with review on, API", median_ms_over(save, names)
    yield "A publish that waits for review, API", median_ms_over(publish, names[:7])
    yield "Its approval, API", median_ms_over(approve, waiting)
    yield "A publish that waits for review, console", median_ms_over(publish_in_console, names[7:])
    yield "Its approval and the next page, console", median_ms_over(approve_in_console, waiting[7:])
    assert {store.agent.call(name)["version"] for name in names} == {2}
    approve(expect(api.patch("/teams/default", json={"require_review": False}), 202)["change_request"]["id"])


def acting_as_the_user(store, count):
    """users, who take turns"""
    api, agent, system, users = store.api, store.agent, store.system, [unique("user") for _ in range(count)]
    system.on("/me", lambda request: {"account": request.headers["Authorization"].split()[1].partition(".")[0]})

    def over_rest(skill, user):
        assert agent.call(skill, user=user, credentials={forward: f"{user}.token"})["result"] == {"account": user}

    def over_mcp(skill, user):
        result = store.mcp("tools/call", user, {"agent-skills/credentials": {forward: f"{user}.token"}}, name=skill)
        assert result["structuredContent"] == {"account": user}

    with connecting.ScriptedProvider() as provider, plain_client(store.server) as browser:
        forward = api.make_connection(system.url, auth="forward")
        per_user = api.make_connection(system.url, auth="per_user", oauth=provider.oauth)
        forwarded, granted = (store.skill(system.executor("/me", connection=each)) for each in (forward, per_user))
        for user in users:
            connecting.connect(browser, agent.call(granted, user=user)["error"]["url"], provider, user)
        for kind, skill in (("a forwarded token", forwarded), ("a stored grant", granted)):
            yield f"A call with {kind}, REST", median_ms_over(partial(over_rest, skill), users * 3)
            yield f"A call with {kind}, MCP", median_ms_over(partial(over_mcp, skill), users * 3)


def held_calls(store, count):
    """calls that wait"""
    agent, held = store.agent, {}
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER, confirmation_policy="always")

    def hold(order):
        answer = agent.call(skill, {"order": order}, user="ann")
        assert answer["status"] == "awaiting_confirmation"
        held[order] = answer["call_id"]

    def confirm(order):
        answer = expect(agent.post(f"/calls/{held[order]}/confirm", json={"approve": True, "user": "ann"}))
        assert answer["result"] == {"order": order}

    def decide(order):
        assert expect(store.api.post(f"/calls/{held[order]}/decision", json={"approve": True}))["status"] == "ok"

    def give_feedback(order):
        expect(agent.post(f"/calls/{held[order]}/feedback", json={"good": False, "user": "ann"}))

    yield "Holding a call, REST", median_ms_over(hold, range(count))
    yield "Its confirmation, REST", median_ms_over(confirm, range(count // 2))
    yield "An operator's approval, API", median_ms_over(decide, range(count // 2, count))
    yield "Feedback on it, REST", median_ms_over(give_feedback, range(count))
    rated = "SELECT id FROM agents_app_call WHERE skill = %s AND NOT feedback_good"
    assert len(store.server.sql(rated, [skill])) == count


def rescue(store, count):
    """rows in the result"""
    system, rows = store.system, {"rows": [{"order": number} for number in range(count)]}
    system.on("/live", rows)
    system.on("/candidate", {}, status=500)
    skill = store.skill(system.executor("/live"))
    store.add_version(skill, executor=system.executor("/candidate"))
    expect(store.api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 100, "guard": False}))
    tried = len(system.sent_to("/candidate"))

    def over_rest():
        assert store.agent.call(skill, user=unique("user"))["result"] == rows

    def over_mcp():
        assert store.mcp("tools/call", unique("user"), name=skill)["structuredContent"] == rows

    yield "A rescued call, REST", median_ms(over_rest, 20)
    yield "A rescued call, MCP", median_ms(over_mcp, 20)
    assert len(system.sent_to("/candidate")) >= tried + 40


def replay(store, count):
    """calls to replay"""
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER)
    store.add_version(skill, timeout_s=20)
    assert {store.agent.call(skill, {"order": order})["status"] for order in range(count)} == {"ok"}

    def run():
        address = f"/replays/{expect(store.api.post(f'/skills/{skill}/replays', json={'version': 2}), 202)['id']}"
        assert wait_until(lambda: expect(store.api.get(address))["verdict"], interval=0.05) == "same"
        assert expect(store.api.get(address))["counts"]["same"] == count

    yield "A replay, from its start to its verdict, API", median_ms(run, 3, warm_up=1)


def long_calls(store, count):
    """jobs at once, each done at its first poll"""
    job = PolledJob(store.system, unique("export"))
    job.finish({"total": 12})
    skill = store.skill(store.system.executor(job.path, poll={"interval_s": 0.1}))

    def run():
        tasks = {user: store.mcp("tools/call", user, name=skill)["taskId"] for user in map(str, range(count))}
        for user, task in tasks.items():
            look = partial(store.mcp, "tasks/get", user, taskId=task)
            assert wait_until(lambda look=look: look().get("result"))["structuredContent"] == {"total": 12}

    yield "Long calls as tasks, until all have a result, MCP", median_ms(run, 3, warm_up=1)


def skill_folders(store, count):
    """folders of three files"""
    store.agent = agent = store.api.make_agent()  # A new agent, so that it has only these folders.
    names, text = [f"guide{count}n{number}" for number in range(count)], "Check the order first.\n" * 100
    tree = {f"{name}/SKILL.md": skill_md(name, body=text) for name in names}
    tree |= {f"{name}/references/{part}.md": name + text for name in names for part in ("refunds", "returns")}
    upload(store.api, zip_of(tree), "skills.zip", publish=True)
    assert store.api.post("/bulk/skills", json={"skills": names, "allowlist": [agent.name]}).status_code == 204

    def list_over_rest():
        assert len(expect(agent.get("/skill-folders"))["folders"]) == count

    def list_over_mcp():
        pages = [store.mcp("skills/list")]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(store.mcp("skills/list", cursor=cursor))
        assert sum(len(page["skills"]) for page in pages) == count

    def fetch_over_rest(name):
        files = expect(agent.get(f"/skill-folders/{name}/files"))["files"]
        assert base64.b64decode(files["references/refunds.md"]["content"]).decode() == name + text

    def fetch_over_mcp(name):
        assert text.strip() in store.mcp("resources/read", uri=f"skill://{name}/SKILL.md")["contents"][0]["text"]

    def sync(folder):
        command = [sys.executable, "-m", "agent_skills_client", "sync", folder, "--url", store.server.url]
        subprocess.run(command, env=store.server.env | {"AGENT_SKILLS_KEY": agent.key}, check=True, capture_output=True)

    yield "The first list of folders, REST", once_ms(list_over_rest)
    yield "A later list, REST", median_ms(list_over_rest, 5)
    yield "A later list, MCP", median_ms(list_over_mcp, 5)
    yield "Fetching one folder, REST", median_ms_over(fetch_over_rest, names[:30])
    yield "Fetching one SKILL.md, MCP", median_ms_over(fetch_over_mcp, names[:30])
    with tempfile.TemporaryDirectory() as folder:
        yield "The first `sync`, command line", once_ms(partial(sync, folder))
        assert all(Path(folder, name, "references/returns.md").read_text() == name + text for name in names)
        yield "A `sync` with no change, command line", once_ms(partial(sync, folder))


def workflow_ms(store, steps):
    step = store.skill(store.system.executor(), name=unique(f"step_of_{steps}"))
    flow = store.skill({"type": "workflow", "steps": [{"skill": step}] * steps})

    def call():
        assert store.agent.call(flow, user=unique("user"), headers={"traceparent": TRACEPARENT})["status"] == "ok"

    return median_ms(call, 20, warm_up=3)


def tracing_off(store, steps):
    """steps of a workflow"""
    yield "A call with tracing off, REST", workflow_ms(store, steps)


def tracing_on(store, steps):
    """steps of a workflow"""
    server, collector = store.server, store.collector
    if "OTEL_EXPORTER_OTLP_ENDPOINT" not in server.env:
        server.stop()
        server.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "500"}
        server.start()
    yield "A call with tracing on, REST", workflow_ms(store, steps)
    wait_until(lambda: sum(f"step_of_{steps}_" in span.name for span in collector.spans) == (20 + 3) * steps)


# Each feature's small size. The log and review come first, since their size is that of the whole store.
# Tracing comes last, since it stays on.
SIZES = {call_log: 2000, review: 500, acting_as_the_user: 10, held_calls: 30, rescue: 50, replay: 5, long_calls: 5}
SIZES |= {skill_folders: 100, tracing_off: 3, tracing_on: 3}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[feature.__name__ for feature in SIZES])
    only = parser.parse_args().only
    with Server() as server, Downstream() as system, Collector() as collector:
        store = Store(server, system, collector)
        print("| Milliseconds | Size | Small | Ten times |\n|---|---|--:|--:|")
        for feature, size in SIZES.items():
            if not only or feature.__name__ in only:
                small, large = dict(feature(store, size)), dict(feature(store, 10 * size))
                sizes = f"{size:,} and {10 * size:,} {feature.__doc__}"
                for label in small:
                    print(f"| {label} | {sizes} | {small[label]:,.1f} | {large[label]:,.1f} |", flush=True)
                    sizes = ""


if __name__ == "__main__":
    main()
