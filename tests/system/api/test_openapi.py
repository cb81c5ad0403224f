"""The OpenAPI document says what the server does."""

import json
import re

import httpx2
import pytest

from skills_app.core.calls.vocabulary import Status
from skills_app.core.formats import FORMATS
from skills_app.core.schema.validator import Validator
from tests.harness.clients import expect
from tests.harness.media import PNG

RUNTIME_ROUTES = """
import json
from console.shared.discovery import declared_in
routes = [route for routes in declared_in("console.runtime", "routes") for route in routes]
print(json.dumps([[m, r.path] for r in routes for m in getattr(r, "methods", None) or () if m != "HEAD"]))
"""


@pytest.fixture(scope="module")
def document(server):
    return expect(httpx2.get(f"{server.url}/api/v1/openapi.json", timeout=60, trust_env=False))


def operations(document):
    return {(method.upper(), path): each for path, item in document["paths"].items() for method, each in item.items()}


def test_every_operation_is_described_once(document):
    described = operations(document)
    assert [place for place, operation in described.items() if not operation.get("summary")] == []
    assert len({operation["operationId"] for operation in described.values()}) == len(described) > 50
    assert described["POST", "/api/v1/connections"]["x-role"] == "owner"


def test_the_runtime_half_has_exactly_the_runtimes_routes(server, document):
    def shapes(places):
        return {(method, re.sub(r"\{.*?\}", "{}", path)) for method, path in places if path.startswith("/runtime/")}

    assert shapes(operations(document)) == shapes(json.loads(server.python(RUNTIME_ROUTES)))
    schemas = document["components"]["schemas"]
    query = {each["name"]: each["schema"] for each in operations(document)["GET", "/runtime/v1/tools"]["parameters"]}
    assert set(query["format"]["enum"]) == set(FORMATS)
    assert set(schemas["Status"]["enum"]) == set(Status)


def test_real_answers_match_their_schemas(document, api, agent, make_skill, downstream):
    downstream.on("/", PNG)
    name = make_skill(executor=downstream.executor())
    expect(api.post(f"/skills/{name}/versions", json={"description": "Second."}), 201)
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 50}))
    called = agent.post("/calls", json={"skill": name})
    call_id = called.json()["call_id"]
    answers = {
        ("POST", "/runtime/v1/calls"): called,
        ("GET", "/runtime/v1/calls/{call_id}"): agent.get(f"/calls/{call_id}"),
    }
    names = {"skills": name, "agents": agent.name, "connections": downstream.connection, "users": "admin"}
    for (method, path), operation in operations(document).items():
        subject = names.get(path.split("/")[3], "")
        address = path.replace("{name}", subject or "{name}").replace("{number}", "1").replace("{call_id}", call_id)
        needs_more = "{" in address or any(
            each.get("required") and each["in"] == "query" for each in operation.get("parameters", ())
        )
        if method == "GET" and not needs_more:
            answers[method, path] = (api if path.startswith("/api") else agent).get(api.url + address)
    answers["GET", "/runtime/v1/grants"] = agent.get("/grants", params={"user": "u1"})
    assert len(answers) > 20
    for place, answer in answers.items():
        assert answer.status_code == 200, (place, answer.text)
        if answer.headers["Content-Type"].startswith("application/json"):
            schema = operations(document)[place]["responses"]["200"]["content"]["application/json"]["schema"]
            problems = Validator(schema | {"components": document["components"]}).problems(answer.json())
            assert [problem.message for problem in problems] == [], place
