"""Builds the files that people import, uploads them, and reads back the skills that they made."""

import io
import json
import zipfile

from skills_app.core.definition.fields import parse_definition
from skills_app.core.formats import render_tool
from tests.harness.clients import expect
from tests.harness.imports.provider_rules import PROVIDERS, check_tool
from tests.harness.waiting import wait_until


def as_bytes(content):
    if isinstance(content, dict | list):
        return json.dumps(content, ensure_ascii=False).encode()
    return content.encode() if isinstance(content, str) else content


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), as_bytes(content), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(as_bytes(content))
    return folder


def skill_md(name, description="Does one thing.", body=""):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}"


def upload(api, content, name="tools.json", status=200, **fields):
    return expect(api.post("/imports", files={"file": (name, as_bytes(content))}, data=fields), status)


def skill(api, name):
    return expect(api.get(f"/skills/{name}"))


def grant(api, agent, names):
    granted = api.post("/bulk/skills", json={"skills": list(names), "allowlist": [agent.name]})
    assert granted.status_code == 204, granted.text


def offered(agent, names, format="openai"):
    """An agent's tools, once its list has caught up with these skills."""

    def listed():
        answer = expect(agent.get("/tools", params={"format": format}))
        return answer["versions"].keys() >= set(names) and answer

    return wait_until(listed)


def reasons(notes):
    return " ".join(f"{note['source']} {note['reason']}" for note in notes)


def check_for_every_provider(data):
    parsed = parse_definition(data)
    for strict in (False, True):
        definition = parsed.model_copy(update={"strict": strict})
        for provider in PROVIDERS:
            check_tool(provider, render_tool(definition, provider))
