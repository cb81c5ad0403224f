"""Importing in the browser: drop a file, read the preview, pick, confirm."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.harness.imports.documents import OK, TEXT, body, fields
from tests.harness.imports.files import as_bytes, skill, upload
from tests.harness.imports.mcp_server import READ_ONLY, add, mcp_server


def choose(page, content, name="api.json"):
    page.goto("/imports")
    page.set_input_files("#id_file", {"name": name, "mimeType": "application/json", "buffer": as_bytes(content)})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_preview_pick_mark_queries_and_confirm(page, api, downstream, unique):
    read, search, unwanted = unique("read"), unique("search"), unique("unwanted")
    paths = {
        "/read": {"get": {"operationId": read, "summary": "<script>alert(1)</script>", **OK}},
        "/search": {"post": {"operationId": search, **body(fields(q=TEXT))}},
        "/unwanted": {"delete": {"operationId": unwanted, **OK}},
        "/broken": {"post": body({"$ref": "#/components/schemas/Gone"})},
    }
    choose(page, {"openapi": "3.1.0", "paths": paths})
    press(page, "Preview")
    expect(page.get_by_text("needs an HTTP connection")).to_be_visible()
    page.select_option("#id_connection", downstream.connection)  # the chosen file is still there
    press(page, "Preview")
    expect(page.get_by_text("points to nothing")).to_be_visible()
    expect(page.get_by_text("<script>alert(1)</script>")).to_be_visible()
    assert api.get(f"/skills/{read}").status_code == 404

    page.get_by_label(unwanted, exact=True).uncheck()
    page.get_by_label("Only reads", exact=True).check()
    press(page, "Import the selected")
    expect(page.get_by_text("No agent can call the new skills yet.")).to_be_visible()
    assert skill(api, search)["definition"]["kind"] == "query"
    assert (api.get(f"/skills/{read}").status_code, api.get(f"/skills/{unwanted}").status_code) == (200, 404)


@pytest.mark.parametrize("already_stored", [False, True])
def test_a_changed_file_shows_its_diff_and_can_be_published(page, api, unique, already_stored):
    name = unique("tool")
    upload(api, [{"name": name, "description": "Finds an order."}])
    if already_stored:
        upload(api, [{"name": name, "description": "Finds an invoice."}])
    choose(page, [{"name": name, "description": "Finds an invoice."}])
    press(page, "Preview")
    expect(page.locator("#changed del")).to_have_text("order")
    expect(page.locator("#changed ins")).to_have_text("invoice")
    page.get_by_label("Publish the changes now").check()
    press(page, "Import the selected")
    expect(page.locator("#changed .badge")).to_have_text("Live")
    assert skill(api, name)["live_version"] == 2


def test_a_preview_replaces_nothing_that_it_did_not_show(page, api, unique):
    edited, taken, calm = (unique(word) for word in ("edited", "taken", "calm"))
    upload(api, [{"name": name, "description": "Old."} for name in (edited, calm)])
    choose(page, [{"name": name, "description": "From the file."} for name in (edited, taken, calm)])
    press(page, "Preview")
    page.get_by_label("Publish the changes now").check()
    api.post(f"/skills/{edited}/versions", json={"description": "By hand."})
    api.post(f"/skills/{edited}/publish", json={"version": 2})
    upload(api, [{"name": taken, "description": "By hand."}])
    press(page, "Import the selected")
    expect(page.get_by_text("changed here after the preview")).to_have_count(2)
    live = [skill(api, name)["definition"]["description"] for name in (edited, taken, calm)]
    assert live == ["By hand.", "By hand.", "From the file."]


def test_the_result_counts_what_was_skipped_and_grants_only_the_new_skills(page, api, agent, unique):
    old, new, unwanted = (unique(word) for word in ("old", "new", "unwanted"))
    upload(api, [{"name": old, "description": "Finds."}])
    bad = [{"name": unique("bad"), "description": "Finds.", "parameters": {"type": "objekt"}} for _ in range(2)]
    choose(page, [*({"name": name, "description": "Finds."} for name in (old, new, unwanted)), *bad])
    press(page, "Preview")
    page.get_by_label(unwanted, exact=True).uncheck()
    press(page, "Import the selected")
    expect(page.get_by_text("The import has finished.")).to_be_visible()
    expect(page.locator(".stats dd")).to_have_text(["1", "0", "1", "2", "1"])
    page.get_by_label("Agent", exact=True).select_option(agent.name)
    press(page, "Grant the selected")
    expect(page.get_by_text("may now call 1 new skill.")).to_be_visible()
    expect(page.get_by_text("No agent can call")).to_have_count(0)
    assert [skill(api, name)["allowlist"] for name in (old, new)] == [[], [agent.name]]


def test_a_long_import_finishes_on_a_worker_and_the_export_holds_it(page, unique):
    prefix = unique("many")
    choose(page, [{"name": f"{prefix}-{number}", "description": "Finds."} for number in range(210)])
    press(page, "Preview")
    press(page, "Import the selected")
    expect(page.get_by_text("The import has finished.")).to_be_visible(timeout=90_000)
    page.goto("/imports")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export live skills").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert f"skills/{prefix.replace('_', '-')}-209/SKILL.md" in archive.namelist()


def test_an_mcp_server_is_imported_and_its_change_is_reviewed(page, api, unique):
    name = unique("add")
    with mcp_server() as upstream:
        upstream.add_tool(add, name, annotations=READ_ONLY)
        connection = api.make_connection(upstream.url, "mcp")
        page.goto("/imports")
        page.select_option("#id_connection", connection)
        press(page, "Preview")
        press(page, "Import the selected")
        expect(page.get_by_text("The import has finished.")).to_be_visible()
        upstream.remove_tool(name)
        upstream.add_tool(add, name, description="Adds two integers.", annotations=READ_ONLY)
        page.goto("/imports")
        page.locator("#servers li", has_text=connection).get_by_role("button", name="Check now").click()
        page.locator("#offers tr", has_text=name).get_by_role("link", name="Review").click()
    expect(page.locator("ins").first).to_have_text("integers")
    assert skill(api, name)["live_version"] == 1


def test_the_editor_says_what_a_provider_loses(page, make_skill):
    name = make_skill(parameters={"properties": {"filter[x]": TEXT}})
    page.goto(f"/skills/{name}/edit")
    expect(page.get_by_text("filter[x] → filter_x")).to_be_visible()


def test_a_viewer_can_neither_import_nor_export(sign_in):
    viewer = sign_in("viewer")
    assert [viewer.request.get(path).status for path in ("/imports", "/imports/export")] == [403, 403]
