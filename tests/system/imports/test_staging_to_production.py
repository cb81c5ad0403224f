"""The workflow of docs/git.md, run against two real servers."""

import json
import os
import re
import shlex
import subprocess
import sys

import yaml

from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.folders import git
from tests.harness.server import COMMAND, ROOT

ENTRY, WORKFLOW = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/git.md").read_text(), re.DOTALL))


class Runner:
    """A CI machine, which has the command and no store."""

    def __init__(self, folder):
        self.folder, self.repository, self.environments = folder, folder / "repository", {}
        (folder / "agent-skills").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
        (folder / "agent-skills").chmod(0o755)

    def run(self, script, environment, cwd=None):
        written = WORKFLOW["jobs"][environment]["env"]
        given = {name: self.environments[environment][re.search(r"\.(\w+)", text)[1]] for name, text in written.items()}
        own = {"PATH": f"{self.folder}:{os.environ['PATH']}", "AGENT_SKILLS_HOME": str(self.folder / "no store")}
        env = given | own | {"RUNNER_TEMP": str(self.folder), "NO_PROXY": "127.0.0.1"}
        done = subprocess.run(["bash", "-ec", script], cwd=cwd or self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def commit(self):
        git(self.repository, "add", "-A")
        git(self.repository, "commit", "-qm", "Change")
        return git(self.repository, "rev-parse", "HEAD")

    def job(self, name):
        job, clone = WORKFLOW["jobs"][name], self.folder / f"{name}-{git(self.repository, 'rev-parse', 'HEAD')}"
        git(self.folder, "clone", "-q", "--depth", "1", f"file://{self.repository}", clone)
        commands = [step["run"] for step in job["steps"] if step.get("run", "").startswith("agent-skills")]
        return "".join(self.run(command, job["environment"], clone) for command in commands)


def add_one_of_everything_else(api):
    expect(api.post("/teams", json={"name": "support"}), 201)
    front = {"name": "front", "team": "support", "sign_in": True, "sign_in_teams": ["support"]}
    expect(api.post("/agents", json=front), 201)
    expect(api.patch("/connections/erp", json={"rate_limit": 600}))
    polled = {"type": "http", "connection": "erp", "path": "/reports", "poll": {"interval_s": 0.5}}
    api.make_skill(name="report", group="报表", executor=polled, timeout_s=7200, allowlist=["team:support"])
    expect(api.put("/groups/报表", json={"keywords": ["报表"], "agents": ["helpdesk"]}))
    expect(api.patch("/teams/support", json={"require_review": True}))


def test_a_change_goes_from_a_pull_request_to_staging_to_production(start_server, cleanup, tmp_path):
    ci, servers, shops = Runner(tmp_path), {}, {}
    for name, percent in (("staging", "100"), ("production", "5")):
        servers[name], shops[name] = start_server("--workers", 1), cleanup.enter_context(Downstream())
        shops[name].on("*", {"shop": name})
        ci.environments[name] = {
            "AGENT_SKILLS_URL": servers[name].url,
            "AGENT_SKILLS_TOKEN": servers[name].token,
            "ERP_URL": shops[name].url,
            "ERP_AUTHORIZATION": f"Bearer secret-of-{name}",
            "ROLLOUT_PERCENT": percent,
        }
    staging, production = servers["staging"].api, servers["production"].api
    erp = {"name": "erp", "url": shops["staging"].url, "headers": {"Authorization": "Bearer secret-of-staging"}}
    expect(staging.post("/connections", json=erp), 201)
    expect(staging.post("/agents", json={"name": "helpdesk"}), 201)
    executor = {"type": "http", "connection": "erp", "path": "/orders"}
    staging.make_skill(name="orders", description="Looks up an order.", executor=executor, allowlist=["helpdesk"])
    expect(staging.post("/test-cases", json={"message": "Look up my order", "skill": "orders"}), 201)
    add_one_of_everything_else(staging)

    assert "ERP_URL, ERP_AUTHORIZATION" in ci.run("agent-skills export repository", "staging")
    git(ci.repository, "init", "-q")
    ci.commit()
    ci.run("agent-skills apply repository", "staging")
    ci.job("production")
    ci.run("agent-skills export copy && diff -r -x .git repository copy", "production")
    key = ci.run("agent-skills key helpdesk", "production").strip()
    call = {"url": f"{servers['production'].url}/runtime/v1/calls", "json": {"skill": "orders", "arguments": {}}}
    assert expect(production.post(**call, headers={"Authorization": f"Bearer {key}"}))["result"] == {
        "shop": "production"
    }

    config, skill_md = ci.repository / "config.yaml", ci.repository / "skills/orders/SKILL.md"
    settings = yaml.safe_load(config.read_text()) | ENTRY
    config.write_text(yaml.safe_dump(settings))
    skill_md.write_text(skill_md.read_text().replace("Looks up an order.", "Looks up an order, and where it is."))
    commit = ci.commit()
    ci.job("plan")
    comment = (tmp_path / "plan.md").read_text()
    assert (
        "skill orders: roll out v2 to 5%" in comment and "Affects helpdesk." in comment and "secret-of" not in comment
    )
    assert "orders v2 against v1: passed" in ci.job("staging")
    ci.job("production")
    assert [expect(api.get("/skills/orders"))["rollout"]["percent"] for api in (staging, production)] == [100, 5]
    assert commit in json.dumps(expect(production.get("/audit")))

    del settings["skills"]["orders"]["rollout"]
    config.write_text(yaml.safe_dump(settings))
    ci.commit()
    ci.run("agent-skills apply repository && agent-skills plan repository", "production")
    assert expect(production.get("/skills/orders"))["live_version"] == 2
    assert not (tmp_path / "no store").exists()


def test_a_remote_command_loads_no_django_and_never_falls_back_to_a_local_store(server, tmp_path):
    (tmp_path / "config.yaml").write_text("skills: {}")

    def plan(*options, token=server.token):
        env = {"AGENT_SKILLS_URL": server.url, "AGENT_SKILLS_TOKEN": token, "AGENT_SKILLS_HOME": str(tmp_path / "home")}
        command = [sys.executable, "-X", "importtime", COMMAND[1], "plan", tmp_path, *options]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    done = plan()
    assert done.returncode == 0 and " httpx2" in done.stderr and not re.search(r" (django|psycopg)\b", done.stderr)
    for failed in (plan(token=""), plan(token="wrong"), plan("--no-such-option")):
        assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert not (tmp_path / "home").exists()
