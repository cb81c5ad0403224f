"""Files as people really write and save them."""

import json
import zipfile

import pytest

from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid, TooLarge
from skills_app.files import trees
from skills_app.files.reader import read_tree
from tests.harness.imports.files import as_bytes, skill_md, write, zip_of


def read(files):
    return read_tree(trees.from_upload("upload.zip", zip_of(files)))


def only(files):
    reading = read(files)
    assert reading.skipped == []
    [found] = reading.found
    return found


def definition(files):
    found = only(files)
    return parse_definition({"name": found.original, **found.fields})


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("\ufeff---\nname: a\ndescription: Finds.\n---\n", "Finds."),
        ("---\r\nname: a\r\ndescription: Finds.\r\n---\r\n", "Finds."),
        ("\n--- \nname: a\ndescription: Finds.\n---", "Finds."),
        ("---\nname: a\ndescription: >\n  One\n  line.\n---\n", "One line."),
        ("---\nname: a\ndescription: |\n  Two\n  lines.\n---\n", "Two\nlines."),
        ("---\nname: a\ndescription: Use when: x\n---\n", "Use when: x"),
        ("---\nname: a\ndescription: Use when: x\n  or when: y\nlicense: MIT\n---\n", "Use when: x or when: y"),
        ("---\nname: a\ndescription: [beta]\n---\n", "[beta]"),
        ("---\nname: a\ndescription: 2024\n---\n", "2024"),
        ("---\nname：a\ndescription：查询订单\n---\n", "查询订单"),
        ("# Title\n\n![badge](x.svg)\n\nThe first\nparagraph.\n\nThe second.", "The first paragraph."),
    ],
)
def test_skill_md_is_read_as_meant(text, description):
    found = only({"a/SKILL.md": text})
    assert (found.original, found.fields["description"]) == ("a", description)


def test_extra_keys_are_kept_as_typed():
    text = "---\nname: a\ndescription: d\nupdated: 2026-02-30\nversion: 1.10\ntags: x, y\n---\n\n    code\n"
    found = only({"a/SKILL.md": text})
    assert found.fields["extra"] == {"updated": "2026-02-30", "version": "1.10", "tags": "x, y"}
    assert (found.label, found.fields["tags"], found.fields["instructions"]) == ("1.10", ["x", "y"], "    code")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\nname: a\n---\nText.", "no description"),
        ("---\nname: a\ndescription: d\n", "not closed"),
        ("Café, s'il vous plaît à Noël ".encode("cp1252"), "state its encoding"),
    ],
)
def test_a_bad_skill_md_is_skipped_with_its_cause(content, cause):
    reading = read({"a/SKILL.md": content, "b/SKILL.md": skill_md("b")})
    assert [found.original for found in reading.found] == ["b"]
    assert reading.skipped[0].source == "a/SKILL.md" and cause in reading.skipped[0].reason


SHELF = {"type": "object", "properties": {"shelf": {"description": "A number."}}, "required": ["shelf"]}
SETTINGS = {"output_fields": ["count"], "confirmation_policy": "always", "strict_mode": True}


@pytest.mark.parametrize(
    "written", [SHELF, {"parameters": SHELF}, {"shelf": {"description": "A number.", "required": True}}]
)
def test_schema_json_takes_parameters_in_any_form_beside_settings(written):
    read_as = definition({"a/SKILL.md": "Counts.", "a/schema.json": written | SETTINGS})
    assert read_as.parameters == SHELF
    assert (read_as.output_fields, read_as.confirmation_policy, read_as.strict) == (["count"], "always", True)


def test_a_flat_parameter_may_share_a_settings_name():
    names = ["title", "description", "type", "properties", "returns", "parameters"]
    written = {name: {"description": "Some text.", "required": False} for name in names}
    read_as = definition({"a/SKILL.md": "Counts.", "a/schema.json": written})
    assert list(read_as.parameters["properties"]) == names
    assert (read_as.title, read_as.description, read_as.returns) == ("a", "Counts.", None)


@pytest.mark.parametrize("beside", [{}, SHELF, {"parameters": SHELF}])
def test_a_misspelt_setting_is_refused_by_name(beside):
    with pytest.raises(Invalid, match="confirmation_polcy"):
        definition({"a/SKILL.md": "Counts.", "a/schema.json": beside | {"confirmation_polcy": "always"}})


def test_config_values_mean_what_was_typed():
    config = "skills:\n  a:\n    version: 2.10\n    enabled: no\n    allowlist:\n  gone:\n    enabled: true\n"
    reading = read({"skills/a/SKILL.md": "Does.", "config.yaml": config})
    [found] = reading.found
    assert (found.label, found.enabled, found.allowlist) == ("2.10", False, [])
    assert [note.reason for note in reading.warnings] == ["gone is in the config but has no folder."]


def test_an_unclear_switch_skips_the_skill_and_an_unreadable_config_stops_the_import():
    reading = read({"skills/a/SKILL.md": "Does.", "config.yaml": "skills: {a: {enabled: flase}}"})
    assert reading.found == [] and "true or false" in reading.skipped[0].reason
    with pytest.raises(Invalid, match=r"config\.yaml: Not valid YAML: line 2 has a tab"):
        read({"skills/a/SKILL.md": "Does.", "config.yaml": "skills:\n\ta: {}"})


CLEAN = {
    "skills/订单/a/SKILL.md": skill_md("a"),
    "skills/订单/a/references/é.md": "Text.",
    "config.yaml": "skills: {a: {version: 3}}",
}


def stated(reading):
    return [(found.original, found.fields, found.files, found.label) for found in reading.found], reading.skipped


def test_a_zip_from_macos_or_windows_is_the_same_as_a_clean_one():
    macos = {f"wrap/{path}".replace("é", "e\u0301"): content for path, content in CLEAN.items()}
    macos |= {"__MACOSX/wrap/skills/订单/a/._SKILL.md": b"\0\5", "wrap/skills/订单/a/.DS_Store": b"\0", "wrap/": ""}
    windows = {path.replace("/", "\\").replace("SKILL", "skill"): content for path, content in CLEAN.items()}
    windows["skills\\订单\\a\\Thumbs.db"] = b"\0"
    assert only(CLEAN).fields["group"] == "订单"
    assert stated(read(macos)) == stated(read(windows)) == stated(read(CLEAN))


def test_a_wrapping_folder_is_not_a_group():
    reading = read({"download/a/SKILL.md": "One.", "download/b/SKILL.md": "Two."})
    assert [found.fields.get("group") for found in reading.found] == [None, None]


@pytest.mark.parametrize("path", ["../a/SKILL.md", "/a/SKILL.md", "a\\..\\..\\b", "C:\\a\\SKILL.md"])
def test_an_entry_that_leaves_the_folder_refuses_the_zip(path):
    with pytest.raises(Invalid, match="outside its folder"):
        read({"a/SKILL.md": "Does.", path: "x"})


def test_a_zip_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/SKILL.md", "Does.")
        archive.infolist()[0].file_size = trees.MAX_TREE_BYTES + 1
    with pytest.raises(TooLarge, match="200 MB"):
        trees.from_disk(tmp_path / "big.zip")


def test_a_skill_with_too_many_files_is_skipped_and_an_empty_schema_is_a_warning():
    many = {f"a/{number}.md": "" for number in range(2001)}
    reading = read({"a/SKILL.md": "Does.", **many, "b/SKILL.md": "Does.", "b/schema.json": ""})
    assert "at most 2000 files" in reading.skipped[0].reason
    assert reading.found[0].warnings == ["schema.json is empty, so the skill takes no parameters."]


@pytest.mark.parametrize("schema", [{}, {"a/schema.json": ""}, {"a/schema.json": {"output_fields": ["id"]}}])
@pytest.mark.parametrize(
    ("code", "names", "is_open"),
    [
        ("def run(params): return params['id'], params.get(\"仓库\", 1), params['id']", ["id", "仓库"], False),
        ("async def run(\n    args: dict, context): return args['id'] == context['user']", ["id"], False),
        ("def run(params): return search(params['q'], **params)", ["q"], True),
    ],
)
def test_undeclared_parameters_are_those_that_the_code_reads(schema, code, names, is_open):
    files = {"a/SKILL.md": "Does.", "a/executor.py": code} | schema
    parameters = definition(files).parameters
    assert (list(parameters["properties"]), "additionalProperties" in parameters) == (names, is_open)
    [warning] = only(files).warnings
    assert "taken from executor.py" in warning


def test_the_code_adds_nothing_to_declared_parameters_or_when_it_reads_none():
    files = {"a/SKILL.md": "Does.", "a/executor.py": "def run(params): return params['id']"}
    assert definition(files | {"a/schema.json": SHELF}).parameters == SHELF
    found = only(files | {"a/executor.py": "def run(params): return 7"})
    assert "parameters" not in found.fields and found.warnings == []


def test_secrets_and_links_out_of_a_folder_are_not_bundled(tmp_path):
    write(tmp_path, {"private.txt": "x", "a/SKILL.md": "Does.", "a/.env": "KEY=1", "a/notes.md": "Text."})
    (tmp_path / "a/link.txt").symlink_to(tmp_path / "private.txt")
    reading = read_tree(trees.from_disk(tmp_path / "a"))
    assert reading.found[0].files == {"notes.md": b"Text."}
    assert reading.warnings[0].source == "link.txt"


@pytest.mark.parametrize("part", ["skills", "skills/shop", "skills/shop/a", "skills/shop/a/SKILL.md"])
def test_part_of_a_library_gives_the_same_skill_as_the_whole(tmp_path, part):
    code = {"skills/shop/a/executor.py": "def run(p): ...", "skills/common/x.py": "X = 1"}
    write(tmp_path, {"skills/shop/a/SKILL.md": "Does.", "config.yaml": "skills: {a: {version: 3}}", **code})
    whole = read_tree(trees.from_disk(tmp_path))
    assert set(whole.found[0].files) == {"executor.py", "common/x.py"}
    assert stated(read_tree(trees.from_disk(tmp_path / part))) == stated(whole)


TOOL = {"name": "find", "description": "Finds."}


@pytest.mark.parametrize(
    "document",
    [
        [{"type": "function", "function": TOOL | {"parameters": SHELF}}],
        {"model": "m", "tools": [TOOL | {"type": "function", "parameters": SHELF}]},
        [TOOL | {"input_schema": SHELF, "cache_control": {"type": "ephemeral"}}],
        {"jsonrpc": "2.0", "result": {"tools": [TOOL | {"inputSchema": SHELF, "annotations": {"readOnlyHint": True}}]}},
        {"tools": [{"functionDeclarations": [TOOL | {"parameters": SHELF | {"type": "OBJECT"}}]}]},
        [TOOL | {"title": None, "strict": None, "parameters": SHELF | {"description": None}}],
        TOOL | {"parameters": SHELF},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tool_json_in_any_shape(document, encoding):
    [found] = read_tree(trees.from_upload("tools.json", json.dumps(document).encode(encoding))).found
    assert (found.original, found.fields) == ("find", {"description": "Finds.", "parameters": SHELF})


def test_other_json_in_a_repository_is_not_taken_for_a_tool():
    assert only({"package.json": TOOL, "data/people.json": [TOOL], "a/SKILL.md": "Does."}).original == "a"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- " * 100_000, "nest"),
        ("a: &a [*a]", "refer to themselves"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)), "repeat too much"),
        ("a: !!python/name:os.getcwd", "Not valid YAML"),
        ("a: !!map [b]", "Not valid YAML"),
        ("", "No skills were found"),
    ],
    ids=range(6),
)
def test_yaml_without_end_or_sense_is_refused(text, cause):
    with pytest.raises(Invalid, match=cause):
        read_tree(trees.from_upload("api.yaml", as_bytes(text)))


def test_code_alone_is_refused_for_the_file_that_it_lacks():
    with pytest.raises(Invalid, match=r"greet/executor\.py: Its folder has no SKILL\.md"):
        read({"skills/greet/executor.py": "def run(params): ..."})
