"""Whatever happens to a file, the readers give skills or a clear refusal, and never crash."""

import copy
import json
import random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Refusal
from skills_app.core.formats import FORMATS, losses, render_tool
from skills_app.files.found import Target
from skills_app.files.naming import candidates, is_safe
from skills_app.files.reader import read_tree
from skills_app.files.trees import from_upload
from tests.harness.imports.documents import OPENAPI, SWAGGER
from tests.harness.imports.files import as_bytes, skill_md, zip_of

SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "enum": ["a"]}}, "required": ["id"]}
TOOLS = {
    "tools": [
        {"type": "function", "function": {"name": "a.b", "description": "A.", "parameters": SCHEMA, "strict": True}},
        {"name": "c", "title": "C", "inputSchema": SCHEMA, "outputSchema": SCHEMA, "annotations": {"title": "C"}},
    ]
}
STEP = {"skill": "one", "input_mapping": {"id": "key"}, "output_mapping": {"id": "other"}}
FOLDER = {
    "skills/shop/one/SKILL.md": "---\nname: one\ndescription: >\n  One.\nmetadata: {a: [1]}\ntags: [x]\n---\n# One\n",
    "skills/shop/one/schema.json": {"parameters": SCHEMA, "executor": {"type": "instructions"}, "version": "1"},
    "skills/two/SKILL.md": skill_md("two"),
    "flow.json": {"workflow_id": "flow", "steps": [STEP, {"skill": "two"}]},
    "config.yaml": {
        "skills": {"one": {"enabled": True, "version": "1", "allowlist": ["x"]}},
        "connections": {"erp": {"url": "http://127.0.0.1:9", "max_concurrent": 2}},
    },
}
DOCUMENTS = {"tools.json": TOOLS, "openapi.json": OPENAPI, "swagger.json": SWAGGER}
SAMPLES = {
    **{name: as_bytes(document) for name, document in DOCUMENTS.items()},
    "openapi.yaml": yaml.safe_dump(OPENAPI).encode(),
    "SKILL.md": as_bytes(FOLDER["skills/shop/one/SKILL.md"]),
    "skills.zip": zip_of(FOLDER),
}
WRONG = [None, True, 0, -1.5, "", "x", "\0", "\ud800", "{", [], [None], [[]], ["x"], [{}], {}, {"x": None}, {"": {}}]
WRONG += [{"$ref": "#"}, {"$ref": "#/paths"}, {"$ref": 1}, {"$ref": "#/openapi"}, {"$ref": "#/x/9"}]


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


def with_wrong_values(document, chance):
    damaged = json.loads(json.dumps(document))
    for _ in range(chance.randint(1, 3)):
        parent, key = chance.choice(list(places(damaged)) or [([None], 0)])
        if chance.random() < 0.15:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(chance.choice(WRONG))
    return json.dumps(damaged)


def damaged_folder(chance):
    path = chance.choice([path for path, content in FOLDER.items() if isinstance(content, dict)])
    return zip_of(FOLDER | {path: with_wrong_values(FOLDER[path], chance)})


def import_or_refuse(name, content):
    try:
        reading = read_tree(from_upload(name, content), Target("erp", "http", "http://127.0.0.1:9"))
    except Refusal as refusal:
        assert refusal.message
        return
    assert all(note.source and note.reason for note in reading.skipped)
    for found in reading.found:
        name = next(candidates(found))
        assert is_safe(name)
        with reading.skipping(found.source):
            definition = parse_definition({**found.fields, "name": name})
            assert all(render_tool(definition, format) for format in FORMATS) and all(losses(definition))


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=150)
@given(chance=st.randoms(use_true_random=True), inserted=st.binary(max_size=4) | st.sampled_from([b":", b"\n", b"*"]))
def test_damaged_bytes(name, chance, inserted):
    content = SAMPLES[name]
    start = chance.randrange(len(content))
    end = start + chance.choice([0, 1, len(inserted), len(inserted), 20, len(content)])
    import_or_refuse(name, content[:start] + inserted + content[end:])


@pytest.mark.parametrize("name", [*DOCUMENTS, "skills.zip"])
def test_values_of_the_wrong_type(name):
    for seed in range(400):
        chance = random.Random(seed)
        content = with_wrong_values(DOCUMENTS[name], chance).encode() if name in DOCUMENTS else damaged_folder(chance)
        import_or_refuse(name, content)


def test_the_api_answers_damaged_files_with_a_report_or_a_refusal(api):
    statuses = set()
    for seed in range(120):
        chance = random.Random(seed)
        file = ("s.zip", damaged_folder(chance)) if seed % 3 else ("t.json", with_wrong_values(TOOLS, chance).encode())
        answer = api.post("/imports", files={"file": file}, data={"dry_run": "true"})
        assert answer.status_code in (200, 400), (seed, answer.text)
        statuses.add(answer.status_code)
    assert statuses == {200, 400}
