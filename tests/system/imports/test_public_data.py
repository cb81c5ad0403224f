"""Real skills, tool lists and API documents, as their authors published them."""

import json
import re

import pytest
import yaml
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import MultiDict

from tests.harness.clients import expect
from tests.harness.imports.files import check_for_every_provider, grant, offered, reasons, skill, upload
from tests.harness.imports.provider_rules import PROVIDERS, check_tool
from tests.harness.imports.requests import as_openapi_3, sample

DOCUMENTS = [
    "adyen-binlookup.json",
    "alertmanager.yaml",
    "ollama.yaml",
    "petstore-3.0.yaml",
    "qdrant.json",
    "shiori.json",
]
TOOL_LISTS = {"armor": 0, "filesystem": 0, "kubernetes": 0, "nasa": 0, "websearch": 0, "xero": 2}


def check_as_served(api, agent, names):
    grant(api, agent, names)
    for provider in PROVIDERS:
        for tool in offered(agent, names, provider)["tools"]:
            check_tool(provider, tool)


def test_skill_folders(server, api, agent, shared_data):
    folder = shared_data / "imports/skill-md"
    expected = json.loads((folder / "expected.json").read_text())
    report = json.loads(server.cli("import", folder, "--json").stdout)
    names = {entry["source"]: entry["name"] for entry in report["skills"]}
    assert names.keys() == expected.keys()
    check_as_served(api, agent, report["created"])
    for source, wanted in expected.items():
        definition = skill(api, names[source])["definition"]
        assert definition["title"] == wanted["name"]
        assert definition["description"] == wanted["description"] or "no-frontmatter" in wanted["traits"]
    last_line = definition["instructions"].splitlines()[-1]
    assert last_line in (folder / source).read_text()
    assert agent.call(names[source])["result"].startswith(definition["instructions"][:500])


@pytest.mark.parametrize("name", TOOL_LISTS)
def test_tool_lists(api, agent, shared_data, name):
    content = (shared_data / f"imports/mcp-tools/{name}.json").read_bytes()
    report = upload(api, content)
    assert len(report["skipped"]) == TOOL_LISTS[name] == reasons(report["skipped"]).count("points to nothing")
    assert len(report["created"]) + TOOL_LISTS[name] == len(json.loads(content)["tools"])
    check_as_served(api, agent, report["created"])
    assert upload(api, content)["unchanged"] == report["created"]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_request_matches_its_document(api, agent, downstream, shared_data, name):
    content = (shared_data / "imports/openapi" / name).read_bytes()
    expected = json.loads((shared_data / "imports/openapi/expected.json").read_text())[name]
    report = upload(api, content, name, connection=downstream.connection)
    assert report["skipped"] == [] and len(report["created"]) == expected["operations"]
    grant(api, agent, report["created"])
    document = as_openapi_3(json.loads(content) if name.endswith("json") else yaml.load(content, yaml.CSafeLoader))
    base = re.sub(r"^[^/]*//[^/]*", "", document.get("servers", [{"url": ""}])[0]["url"]).rstrip("/")
    judge = OpenAPI.from_dict(document | {"servers": [{"url": f"http://mock{base}"}]}, Config(spec_validator_cls=None))
    for skill_name in report["created"]:
        definition = skill(api, skill_name)["definition"]
        check_for_every_provider(definition)
        answer = agent.call(skill_name, sample(definition["parameters"]))
        if definition["executor"]["method"] != "GET":
            answer = expect(agent.post(f"/calls/{answer['call_id']}/confirm", json={"approve": True}))
        assert answer["status"] == "ok", (skill_name, answer)
        sent = downstream.requests[-1]
        request = MockRequest("http://mock", sent.method, sent.path, data=sent.body or None)
        request.parameters.query, request.content_type = (
            MultiDict(sent.query.items()),
            sent.headers.get("Content-Type", ""),
        )
        request.parameters.header.update(sent.headers.items())
        assert list(judge.iter_request_errors(request)) == [], skill_name
    assert len(downstream.requests) == expected["operations"]
