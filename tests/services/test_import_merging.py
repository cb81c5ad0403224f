"""A changed file meets edits made in the console."""

from importlib import import_module

import pytest
from django.apps import apps

from agents_app.models.imports import Import
from agents_app.sync import Options, applying, jobs, run_import
from agents_app.sync.planning import make_plan
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.files.reader import read_tree
from skills_app.files.trees import from_upload
from tests.harness.clients import expect
from tests.harness.imports.files import as_bytes, reasons, skill, skill_md, upload, zip_of

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
TUNED = TEXT | {"description": "Tuned."}


@pytest.fixture
def name(unique):
    return unique("imported")


def schema(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def publish_file(api, name, **fields):
    """Returns the warnings."""
    report = upload(api, [{"name": name, "description": "Finds.", "parameters": schema(), **fields}], publish=True)
    assert report["skipped"] == report["held_back"] == []
    return reasons(report["warnings"])


def edit(api, name, **fields):
    version = expect(api.post(f"/skills/{name}/versions", json=fields), 201)["version"]
    expect(api.post(f"/skills/{name}/publish", json={"version": version}))


def live(api, name, field="parameters"):
    return skill(api, name)["definition"][field]


def test_edits_inside_the_parameters_survive_one_import_after_another(api, name):
    publish_file(api, name, parameters=schema("a", a=TEXT, b=TEXT))
    edit(api, name, parameters=schema("a", "owner", a=TUNED, b=TEXT, owner=TEXT), bind={"owner": "user"})
    assert publish_file(api, name, parameters=schema("a", "c", a=TEXT, b=TEXT, c=TEXT)) == ""
    assert live(api, name) == schema("a", "c", "owner", a=TUNED, b=TEXT, c=TEXT, owner=TEXT)
    assert publish_file(api, name, parameters=schema("c", a=NUMBER, c=TEXT)) == ""
    assert live(api, name) == schema("c", "owner", a=TUNED | NUMBER, c=TEXT, owner=TEXT)


def test_the_file_wins_only_where_both_changed_and_says_where(api, name):
    publish_file(api, name, parameters=schema(a=TEXT, b=TEXT, gone=TEXT))
    edit(api, name, parameters=schema("gone", a=TUNED, b=TUNED, gone=TEXT))
    rewritten = TEXT | {"description": "Rewritten."}
    warning = publish_file(api, name, parameters=schema(a=rewritten, b=TEXT))
    assert warning.endswith("in: parameters.properties.a.description, parameters.properties.gone.")
    assert live(api, name) == schema(a=rewritten, b=TUNED)


def test_an_edit_that_survived_an_import_is_not_replaced_silently(api, name):
    publish_file(api, name, max_results=3)
    edit(api, name, description="Tuned.", max_results=4, timeout_s=9)
    assert publish_file(api, name, max_results=3, tags=["new"]) == ""
    warning = publish_file(api, name, description="Rewritten.", tags=["newer"], timeout_s=7)
    assert warning.endswith("in: description, max_results, timeout_s.")


def test_a_first_import_over_a_skill_written_here_says_what_it_replaces(api, name):
    expect(api.post("/skills", json={"name": name, "description": "Written here."}), 201)
    assert publish_file(api, name, tags=["new"]).endswith("in: description.")


def test_edits_that_are_invalid_together_with_the_file_give_way_to_it(api, name):
    defined = {"$defs": {"Id": TEXT}}
    publish_file(api, name, parameters=schema(a=TEXT) | defined)
    edit(api, name, parameters=schema(a=TEXT, b={"$ref": "#/$defs/Id"}) | defined)
    assert publish_file(api, name, parameters=schema(a=TEXT)).endswith("in: parameters.")
    assert live(api, name) == schema(a=TEXT)


def test_an_executor_merges_unless_its_type_changed(api, name):
    expect(api.post("/connections", json={"name": name, "url": "http://127.0.0.1:9"}), 201)
    http = {"type": "http", "connection": name, "method": "GET", "path": "/a"}
    publish_file(api, name, executor=http)
    edit(api, name, executor=http | {"result_path": "data"})
    assert publish_file(api, name, executor=http | {"path": "/b"}) == ""
    assert live(api, name, "executor") == http | {"path": "/b", "result_path": "data"}
    assert publish_file(api, name, executor={"type": "client"}).endswith("in: executor.")


@pytest.mark.parametrize(("stated", "warned"), [({}, True), ({"kind": "query"}, False), ({"kind": "action"}, False)])
def test_a_python_skill_without_a_kind_gets_a_warning(name, stated, warned):
    files = {"a/SKILL.md": skill_md(name), "a/executor.py": "def run(params): return 1", "a/schema.json": stated}
    report = run_import(COMMAND_LINE, from_upload("a.zip", zip_of(files)), Options())
    assert (report["created"], "states no kind" in reasons(report["warnings"])) == ([name], warned)


def test_a_skill_that_changes_during_an_import_is_skipped_and_the_rest_arrive(api, name):
    names = [f"{name}_{letter}" for letter in "abc"]
    upload(api, [{"name": each, "description": "Finds.", "parameters": schema()} for each in names[:2]])
    changed = as_bytes([{"name": each, "description": "Finds more.", "parameters": schema()} for each in names])
    plan = make_plan(COMMAND_LINE, read_tree(from_upload("a.json", changed), None), Options(publish=True))
    expect(api.patch(f"/skills/{names[0]}", json={"enabled": False}))
    applying.apply_plan(COMMAND_LINE, plan)
    assert [note.reason for note in plan.reading.skipped] == [
        f"Someone changed {names[0]} during the import. Import it again."
    ]
    assert [live(api, each, "description") for each in names] == ["Finds.", "Finds more.", "Finds more."]


def test_an_import_that_was_stored_before_the_upgrade_still_loads():
    job = jobs.enqueue(COMMAND_LINE, "a.json", b"[]", Options(publish=True))
    stored = Import.objects.filter(id=job.id)
    stored.update(options=job.options | {"as_admin": True}, status=Import.PREVIEWED)
    import_module("agents_app.migrations.0008_existing_rows").drop_as_admin(apps, None)
    assert Options(**stored.get().options) == Options(publish=True, team="default")
