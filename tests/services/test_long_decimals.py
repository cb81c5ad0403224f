"""A decimal with more digits than a float holds keeps them wherever it is stored, shown or passed on."""

import io
import json
import zipfile
from dataclasses import dataclass
from decimal import Decimal

import pytest

from agent_skills_client import Client, digits
from agent_skills_client.steps import to_json
from agent_skills_client.values import Call
from agents_app.evaluations.replay import running
from skills_app.core.values import jsontext
from skills_app.executors.python import child
from tests.harness.clients import expect
from tests.harness.imports.files import upload

LONG, NEXT = "1.123456789012345678", "1.123456789012345679"  # The same float.
AMOUNT = {"amount": {"type": "number"}}


def written(value, number=LONG):
    """The value as JSON, with the long decimal for each 0.5."""
    return json.dumps(value).replace("0.5", number)


@pytest.fixture
def pay(api, agent, make_skill, downstream):
    """Makes a skill that posts `amount`, which has this schema."""
    downstream.on("/pay", lambda sent: sent.body)

    def pay(schema):
        name = make_skill(executor=downstream.executor("/pay", "POST"), kind="query")
        changes = written({"parameters": {"amount": {"type": "number", **schema}}})
        number = expect(api.post(f"/skills/{name}/versions", content=changes), 201)["version"]
        expect(api.post(f"/skills/{name}/publish", json={"version": number}))
        return name

    return pay


@pytest.mark.parametrize("schema", [{"maximum": 0.5}, {"enum": [0.5, 2]}, {"const": 0.5}])
def test_a_schema_judges_by_every_digit(agent, pay, schema):
    name = pay(schema)
    assert agent.call(name, f'{{"amount": {LONG}}}')["status"] == "ok"
    refused = agent.call(name, f'{{"amount": {NEXT}}}')
    assert (refused["status"], LONG in refused["error"]["message"]) == ("rejected", True)


def test_digits_in_quotes_are_read_as_the_number(agent, pay, downstream):
    assert agent.call(pay({}), {"amount": LONG})["status"] == "ok"
    assert downstream.requests[0].body.decode() == f'{{"amount":{LONG}}}'


def test_a_definition_shows_them_everywhere(api, agent, pay, open_console, wait_until):
    name = pay({"default": 0.5, "enum": [0.5, 2]})
    wait_until(lambda: expect(agent.get("/tools"))["versions"].get(name) == 2)
    formats = ("openai", "responses", "anthropic", "gemini", "mcp")
    shown = [agent.get("/tools", params={"format": format}).text for format in formats]
    shown += [api.get(f"/skills/{name}").text, open_console("admin").get(f"/skills/{name}/edit").text]
    with zipfile.ZipFile(io.BytesIO(api.get("/export").content)) as archive:
        shown += [archive.read(path).decode() for path in archive.namelist() if f"{name[-6:]}/schema.json" in path]
    assert [(LONG in text, str(float(LONG)) in text) for text in shown] == [(True, False)] * 8


def test_an_import_notices_a_change_in_the_last_digit(api, downstream, unique):
    document = f"""
        openapi: 3.1.0
        paths:
          /pay:
            get:
              operationId: {unique("pay")}
              parameters: [{{name: amount, in: query, schema: {{type: number, maximum: +{LONG}}}}}]
    """
    [name] = upload(api, document, "api.yaml", connection=downstream.connection)["created"]
    assert f'"maximum":{LONG}' in api.get(f"/skills/{name}").text
    changed = upload(api, document.replace(LONG, NEXT), "api.yaml", connection=downstream.connection)
    assert changed["updated"] == [name]


def test_a_workflow_passes_them_on(agent, make_skill, pay, downstream):
    step = pay({})
    steps = [
        {"skill": step, "input_mapping": {"amount": "amount"}, "output_mapping": {"amount": "paid"}},
        {"skill": step, "input_mapping": {"amount": "paid"}},
    ]
    name = make_skill(parameters=AMOUNT, executor={"type": "workflow", "steps": steps})
    assert agent.call(name, f'{{"amount": {LONG}}}')["status"] == "ok"
    assert [sent.body.decode() for sent in downstream.requests] == [f'{{"amount":{LONG}}}'] * 2


def test_a_test_case_keeps_them(api, agent, pay):
    name = pay({})
    case = {"agent": agent.name, "message": "Pay it.", "skill": name, "arguments": {"amount": 0.5}}
    expect(api.post("/test-cases", content=written(case)), 201)
    assert f'"amount":{LONG}' in api.get("/test-cases", params={"agent": agent.name}).text


def test_a_replay_shows_a_difference_in_the_last_digit(api, agent, make_skill, downstream, new_version):
    downstream.on("/old", lambda _: written({"paid": 0.5}).encode())
    downstream.on("/new", lambda _: written({"paid": 0.5}, NEXT).encode())
    name = make_skill(executor=downstream.executor("/old"))
    agent.call(name)
    number = new_version(name, executor=downstream.executor("/new"))
    replay = expect(api.post(f"/skills/{name}/replays", json={"version": number}), 202)["id"]
    while running.work_on(replay):
        pass
    report = api.get(f"/replays/{replay}").text
    assert LONG in report and NEXT in report


def as_a_skills_result(value):
    return jsontext.dumps(jsontext.loads(child._write("id", value))["result"])


@pytest.mark.parametrize(("read", "write"), [(child._read_number, as_a_skills_result), (digits.loads, to_json)])
def test_python_code_passes_them_on(read, write):
    @dataclass
    class Payment:
        amount: float

    number = read(LONG)
    sent = jsontext.loads(write({"plain": (number,), "within": Payment(number), "exact": Decimal(str(number))}))
    assert jsontext.dumps(sent) == f'{{"plain":[{LONG}],"within":{{"amount":{LONG}}},"exact":"{LONG}"}}'


def test_the_clients_list_has_every_digit(server, agent, pay, wait_until):
    pay({"maximum": 0.5})
    with Client(server.url, agent.key) as client:
        client.http = agent.__class__(server.url, agent.name, agent.key)
        wait_until(lambda: LONG in digits.dumps(client.tools()))


def test_the_client_tells_the_model_every_digit():
    assert Call("id", "pay", "ok", result=digits.loads(f"[{LONG}]")).content() == f"[{LONG}]"
