"""Fuzzes both APIs from the OpenAPI document and fails on any 5xx: `python -m tests.system.fuzz [options for st run]`.

It needs Schemathesis's `st` on the PATH, and takes minutes, so it is not part of the test suite.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.model import Model
from tests.harness.server import Server


def fill(api, mock, model):
    mock.connection = api.make_connection(mock.url, name="fuzzed")
    api.make_agent("fuzzed").close()
    api.make_skill(name="fuzzed", executor=mock.executor(), allowlist=["*"], group="fuzzed")
    expect(api.post("/skills/fuzzed/versions", json={"description": "A second version."}), 201)
    expect(api.post("/users", json={"name": "fuzzed"}), 201)
    expect(api.post("/webhooks", json={"name": "fuzzed", "url": mock.url}), 201)
    parameters = {"text": {"type": "string"}, "count": {"type": "integer"}}
    executors = {"called": mock.executor(), "held": mock.executor("/", "POST"), "local": {"type": "client"}}
    with api.make_agent("caller") as agent:
        expect(api.patch("/agents/caller", json={"connection": api.make_connection(model.url, "openai"), "model": "m"}))
        for name, executor in executors.items():
            api.make_skill(name=name, executor=executor, parameters=parameters, allowlist=["caller"])
        calls = [agent.call(name)["call_id"] for name in executors for _ in range(10)]
    return {"token": api.token, "key": agent.key, "calls": calls, "mock": mock.url}


with Server() as server, Downstream() as mock, Model() as model:
    model.default = "Done."
    store = json.dumps(fill(server.api, mock, model))
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py")), "FUZZ_STORE": store}
    command = ["st", "run", f"{server.url}/api/v1/openapi.json", "--checks", "not_a_server_error", "--seed", "1"]
    command += ["--generation-with-security-parameters", "false", "--continue-on-failure"]
    status = subprocess.run([*command, *sys.argv[1:]], env=os.environ | hooks, cwd=server.scratch).returncode
    for crash, count in Counter(re.findall(r'(?m)^  File ".*\n(?:    .*\n)*\S.*', server.output)).most_common():
        print(f"\nThe server logged {count} times:\n{crash}")
sys.exit(status)
