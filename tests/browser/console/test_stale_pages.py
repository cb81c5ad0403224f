"""A page saves what its operator chose, and nothing else."""

import re

from playwright.sync_api import expect

from tests.harness.clients import expect as answer
from tests.harness.imports.files import upload


def press(page, name, toast=None):
    page.get_by_role("button", name=name).click()
    if toast:
        expect(page.locator(".toast")).to_contain_text(toast)


def confirm(page):
    page.locator("#confirm [value=yes]").click()


def test_a_stale_access_page_keeps_a_revoke(page, api, make_agent, make_skill, cleanup):
    name, other = make_skill(), make_agent()
    cleanup.callback(api.delete, f"/skills/{name}")  # once open to every agent, it would be in other tests' lists
    page.goto(f"/skills/{name}/access")
    answer(api.patch(f"/skills/{name}", json={"allowlist": []}))
    page.get_by_label(other.name).check()
    press(page, "Save access", "Access is saved")
    assert answer(api.get(f"/skills/{name}"))["allowlist"] == [other.name]

    answer(api.patch(f"/skills/{name}", json={"allowlist": ["*"]}))
    page.get_by_label(other.name).uncheck()
    press(page, "Save access")
    expect(page.get_by_role("alert")).to_contain_text("opened it to every agent")


def test_a_stale_connection_page_merges_and_shows_clashes(page, api):
    name = api.make_connection("http://127.0.0.1:9/old", kind="mcp")
    page.goto(f"/connections/{name}")
    theirs = {"url": "http://127.0.0.1:9/new", "max_concurrent": 9, "headers": {"X-Theirs": "1"}}
    answer(api.patch(f"/connections/{name}", json=theirs))
    page.get_by_label("Most calls at once").fill("4")
    page.get_by_label("Headers").fill("X-Mine: 2")
    page.get_by_label("All callers share one MCP session").check()
    press(page, "Save connection")
    expect(page.get_by_label("Most calls at once")).to_have_accessible_description(re.compile("“9”"))
    expect(page.locator("#id_headers_error")).to_contain_text("Someone else changed this")
    assert answer(api.get(f"/connections/{name}"))["max_concurrent"] == 9
    press(page, "Save connection", "is saved")
    saved = answer(api.get(f"/connections/{name}"))
    assert (saved["url"], saved["max_concurrent"], saved["shared_session"]) == (theirs["url"], 4, True)
    assert saved["header_names"] == ["X-Theirs", "X-Mine"]


def test_a_typed_header_replaces_only_its_namesake(page, api, downstream):
    name = api.make_connection(downstream.url, headers={"X-Kept": "1", "X-Replaced": "old", "X-Removed": "3"})
    downstream.on("*", {})
    page.goto(f"/connections/{name}")
    page.get_by_label("Headers", exact=True).fill("x-replaced: new")
    page.get_by_label("X-Removed").check()
    press(page, "Save connection", "is saved")
    answer(api.post(f"/connections/{name}/test"))
    sent = downstream.requests[-1].headers
    assert [sent.get(header) for header in ("X-Kept", "x-replaced", "X-Removed")] == ["1", "new", None]


def test_a_stale_group_page_keeps_both_peoples_keywords(page, api, unique):
    name = unique("group")
    answer(api.put(f"/groups/{name}", json={"keywords": ["old", "kept"]}))
    page.goto(f"/groups/{name}")
    answer(api.put(f"/groups/{name}", json={"keywords": ["kept", "theirs"]}))
    page.get_by_label("Trigger keywords").fill("old, kept，mine")
    press(page, "Save group", "is saved")
    assert answer(api.get(f"/groups/{name}"))["keywords"] == ["kept", "theirs", "mine"]

    page.goto(f"/groups/{name}")
    answer(api.put(f"/groups/{name}", json={"description": "Wanted after all"}))
    press(page, "Delete")
    confirm(page)
    expect(page.locator(".toast")).to_contain_text("nothing was done")
    answer(api.get(f"/groups/{name}"))


def test_a_webhooks_secret_is_shown_once_and_its_stale_page_merges(page, api, cleanup, unique):
    name = unique("hook")
    page.goto("/notifications/-/new")
    page.get_by_label("Name").fill(name)
    page.get_by_label("URL").fill("http://127.0.0.1:9/hook")
    press(page, "Save")
    cleanup.callback(api.delete, f"/webhooks/{name}")
    expect(page.locator("pre")).to_contain_text("whsec_")
    page.reload()
    assert "whsec_" not in page.content()
    answer(api.patch(f"/webhooks/{name}", json={"events": ["upstream.changed"]}))
    page.get_by_role("combobox", name="Language").select_option("zh-hans")
    press(page, "Save", "Saved")
    saved = answer(api.get(f"/webhooks/{name}"))
    assert (saved["events"], saved["language"]) == (["upstream.changed"], "zh-hans")


def test_all_that_match_leaves_out_unticked_rows_and_refuses_changed_ones(page, api, agent, unique):
    tag = unique("tag")
    *_, last = names = [f"{tag}_{number:02}" for number in range(51)]
    upload(api, [{"name": name, "description": "One of many."} for name in names])

    def switch_off_all_but_the_first():
        page.get_by_label(f"Select {names[1]}").check()
        page.get_by_label("All 51 that match").check()
        page.get_by_label(f"Select {names[0]}").uncheck()
        expect(page.locator("#bulk [data-count]")).to_have_text("50")
        press(page, "Switch off")
        confirm(page)

    page.goto(f"/skills?q={tag}")
    answer(api.patch(f"/skills/{last}", json={"allowlist": [agent.name]}))
    switch_off_all_but_the_first()
    expect(page.locator(".toast")).to_contain_text("nothing was done")
    switch_off_all_but_the_first()
    expect(page.locator(".toast")).to_contain_text("Changed 50 skills")
    assert [answer(api.get(f"/skills/{name}"))["enabled"] for name in (names[0], last)] == [True, False]


def test_an_agents_ticks_survive_searching(page, api, agent, make_skill):
    revoked, first, second = make_skill(), api.make_skill(), api.make_skill()

    def search(name):
        page.get_by_label("Search skills").fill(name)
        expect(page.locator("#access tbody td:nth-child(2)")).to_have_text([name])
        return page.get_by_label(name)

    page.goto(f"/agents/{agent.name}/skills")
    search(revoked).uncheck()
    search(first).check()
    search(second).check()
    expect(search(first)).to_be_checked()
    expect(page.locator("#unsaved")).to_have_text("Unsaved changes: 3")
    press(page, "Save access", "Access is saved")
    assert agent.versions().keys() & {revoked, first, second} == {first, second}


def test_a_group_with_any_name_opens(page):
    for name in ("..", "-/new", "~../~x/"):
        page.goto("/groups/-/new")
        page.get_by_label("Name").fill(name)
        press(page, "Save group", "is saved")
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        press(page, "Delete")
        confirm(page)
        expect(page.locator(".toast")).to_contain_text("is deleted")
