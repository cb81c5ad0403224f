"""The examples in docs/management-api.md and docs/definition.md work as written."""

import json
import os
import re
import subprocess

from tests.harness.clients import expect
from tests.harness.server import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_a_release_from_a_script(api, unique):
    name = unique("open_map")
    script = blocks("management-api.md", "sh")[1].replace("open_map", name).replace("support", unique("support"))
    variables = {"PATH": os.environ["PATH"], "API": f"{api.url}/api/v1", "TOKEN": api.token}
    done = subprocess.run(["sh", "-ec", script], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    actions = [record["action"] for record in expect(api.get("/audit", params={"skill": name}))["results"]]
    assert actions == ["skill.rollback", "skill.publish", "rollout.set", "version.create", "skill.create"]


def test_the_error(api):
    [shown] = blocks("management-api.md", "json")
    assert api.post("/skills", json={"name": "a", "description": "b", "descripton": "c"}).json() == json.loads(shown)


def test_the_definition_and_its_refusal(agent, make_skill, unique):
    name = make_skill(**json.loads(blocks("definition.md", "json")[0]) | {"name": unique("order_query")})
    assert agent.call(name, {"order_id": "A1"}, user="u1")["arguments"] == {"order_id": "A1", "customer_id": "u1"}
    assert (
        agent.call(name, {"order_id": "1"}, user="u1")["error"]["message"] in (ROOT / "docs/definition.md").read_text()
    )
