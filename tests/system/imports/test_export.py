"""What is exported comes back the same, and other tools can read it."""

import io
import zipfile

import skills_ref
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.definition.fields import parse_definition
from skills_app.files.reader import read_tree
from skills_app.files.skill_folders.writing import Exported, export_files
from skills_app.files.trees import from_upload, zipped
from tests.harness.clients import expect
from tests.harness.imports.documents import OPENAPI
from tests.harness.imports.files import reasons, skill_md, upload, write
from tests.services.imports.test_folders import library

AWKWARD = st.sampled_from(["---", "a: b", " x ", "line\r\nline\n", "null", "2.10", "# x", "long " * 300, "😀", "\0"])
TEXTS = AWKWARD | st.text(max_size=30)
JSON = st.recursive(
    TEXTS | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
DEFINITIONS = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["a_b", "a-b", "A_B", "_", "common", "skills", "null", "x" * 64, "orders"]),
        "description": TEXTS.filter(str.strip),
    },
    optional={
        "instructions": TEXTS,
        "group": st.sampled_from(["orders", "Orders", "订单", "a/b", "..", "skills", "common", "venv", ""]),
        "extra": st.dictionaries(
            st.sampled_from(["license", "metadata", "allowed-tools", "tags", "name"]) | TEXTS, JSON, max_size=3
        ),
        "executor": st.sampled_from([{"type": "instructions"}, {"type": "client"}]),
        "parameters": st.just({"properties": {"a": {"default": None, "example": None, "x-b": None}}}),
        "kind": st.sampled_from(["query", "action"]),
    },
)


def check_with_reference_validator(folder):
    homes = [path.parent for path in folder.rglob("SKILL.md")]
    assert homes and [problem for home in homes for problem in skills_ref.validate(home)] == []
    return {skills_ref.read_properties(home).metadata["agent-skills-name"] for home in homes}


@settings(max_examples=150)
@given(written=st.lists(DEFINITIONS, min_size=1, max_size=4, unique_by=lambda data: data["name"]))
def test_any_definition_comes_back_the_same(tmp_path_factory, written):
    definitions = {data["name"]: parse_definition(data) for data in written}
    files = export_files([Exported(definition, {}, "1.10", False, ["no"]) for definition in definitions.values()], {})
    reading = read_tree(from_upload("skills.zip", zipped(files)))
    assert reading.skipped == reading.warnings == []
    assert {f.original: parse_definition(f.fields | {"name": f.original}) for f in reading.found} == definitions
    assert all((found.label, found.enabled, found.allowlist) == ("1.10", False, ["no"]) for found in reading.found)
    assert check_with_reference_validator(write(tmp_path_factory.mktemp("export"), files)) == definitions.keys()


def test_editing_an_exported_skill_md_wins_over_the_exact_copy_in_schema_json():
    definition = parse_definition({"name": "a", "description": "long " * 300})
    files = export_files([Exported(definition, {}, "", True, [])], {}) | {"skills/a/SKILL.md": skill_md("a", "Short.")}
    assert read_tree(from_upload("skills.zip", zipped(files))).found[0].fields["description"] == "Short."


def live_skills(api):
    listed = expect(api.get("/skills", params={"limit": 1000}))["results"]
    return {entry["name"]: (entry["definition"], entry["enabled"], entry["allowlist"]) for entry in listed}


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_export_gives_an_empty_store_the_same_live_skills(start_web, shared_data, tmp_path):
    source, copy = start_web(), start_web()
    secret = {"Authorization": "Bearer never-exported"}
    erp = source.api.make_connection("http://127.0.0.1:9", headers=secret, result_path="data", max_concurrent=3)
    source.cli("import", write(tmp_path / "library", library("shop", "bot")))
    source.cli("import", shared_data / "imports/skill-md")
    upload(source.api, OPENAPI, connection=erp)
    expect(source.api.patch("/skills/login", json={"enabled": False}))
    expect(source.api.post("/skills/search/versions", json={"description": "Not published."}), 201)

    folder = tmp_path / "export"
    source.cli("export", folder)
    files = files_in(folder)
    assert not any(b"never-exported" in content for content in files.values())
    assert check_with_reference_validator(folder) == live_skills(source.api).keys()
    [dated] = (content for path, content in files.items() if path.endswith("pubmed-search-specialist/SKILL.md"))
    assert b"last_updated" in dated
    with zipfile.ZipFile(io.BytesIO(source.api.get("/export").content)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files

    assert "has no secrets" in copy.cli("import", folder).stdout
    assert live_skills(copy.api) == live_skills(source.api)
    connection = expect(copy.api.get(f"/connections/{erp}"))
    assert (connection["header_names"], connection["result_path"], connection["max_concurrent"]) == ([], "data", 3)
    assert "--replace" in copy.cli("export", folder, check=False).stderr
    # An export names a variable for each secret, so the copy needs one too. Its value makes no difference.
    expect(copy.api.patch(f"/connections/{erp}", json={"headers": {"Authorization": "Bearer the-copy's-own"}}))
    copy.cli("export", folder, "--replace")
    assert files_in(folder) == files
    assert "0 created, 0 updated" in source.cli("import", folder).stdout


def test_an_editor_cannot_create_a_connection_by_importing_it(api, as_role, unique):
    name = unique("skill")
    definition = parse_definition({"name": name, "description": "d", "executor": {"type": "http", "connection": name}})
    archive = zipped(
        export_files([Exported(definition, {}, "", True, [])], {"connections": {name: {"url": "http://127.0.0.1:9"}}})
    )
    report = upload(as_role("editor"), archive, "skills.zip")
    assert report["created"] == [] and "Only an owner or an admin" in reasons(report["warnings"])
    assert api.get(f"/connections/{name}").status_code == 404
