import pytest
from playwright.sync_api import expect

from tests.harness.clients import expect as answer
from tests.harness.imports.files import upload


def confirm(page):
    page.locator("#confirm [value=yes]").click()


def listed(page):
    return page.locator("td.name a")


@pytest.fixture
def released(api, make_skill):
    """A skill whose live second version changed its description and its timeout."""
    name = make_skill(description="Old words")
    answer(api.post(f"/skills/{name}/versions", json={"description": "New words", "timeout_s": 9}), 201)
    answer(api.post(f"/skills/{name}/publish", json={"version": 2}))
    return name


def test_search_works_in_both_languages_and_lives_in_the_address(page, make_skill, unique):
    group = unique("group")
    stock = make_skill(description="查询仓库的库存数量", group=group)
    parcel = make_skill(description="Track a Parcel", group=group)
    page.goto(f"/skills?group={group}")
    page.keyboard.press("/")
    page.keyboard.insert_text("库存")
    expect(listed(page)).to_have_text([stock])
    page.get_by_label("Search skills").fill("ＰＡＲＣＥＬ track")
    expect(listed(page)).to_have_text([parcel])
    page.reload()
    expect(listed(page)).to_have_text([parcel])


def test_sorting_by_health_puts_the_failing_skill_first(page, agent, make_skill, downstream, unique, wait_until):
    group = unique("group")
    downstream.on("/fine", {})
    downstream.on("/broken", {}, status=500)
    idle = make_skill(name=unique("a"), group=group)
    fine = make_skill(name=unique("b"), group=group, executor=downstream.executor("/fine"))
    broken = make_skill(name=unique("c"), group=group, executor=downstream.executor("/broken"))
    for name in [fine, broken] * 10:
        agent.call(name)
    wait_until(lambda: "Failing" in page.request.get(f"/skills?group={group}").text(), interval=1)
    page.goto(f"/skills?group={group}")
    expect(page.get_by_text("Failing")).to_be_visible()
    page.get_by_role("link", name="Health").click()
    expect(listed(page)).to_have_text([broken, fine, idle])


def test_bulk_changes_touch_only_the_selected_skills(page, api, make_skill, make_agent, unique):
    tag, group, other = unique("tag"), unique("售后"), make_agent()
    *chosen, spared = (make_skill(tags=[tag]) for _ in range(3))
    page.goto(f"/skills?q={tag}")

    def change(label):
        for name in chosen:
            page.get_by_label(f"Select {name}").check()
        page.locator("#bulk").get_by_role("button", name=label).click()

    change("Access")
    page.get_by_role("dialog").get_by_label("Agent").select_option(other.name)
    with page.expect_navigation():
        page.get_by_role("button", name="Grant").click()
    change("Group")
    page.get_by_role("dialog").get_by_label("Group").fill(group)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    change("Switch off")
    with page.expect_navigation():
        confirm(page)

    def state(name):
        skill = answer(api.get(f"/skills/{name}"))
        return skill["enabled"], other.name in skill["allowlist"], skill["definition"]["group"]

    assert [state(name) for name in chosen] == [(False, True, group)] * 2
    assert state(spared) == (True, False, None)


def test_a_bulk_change_can_reach_past_the_page(page, server, api, make_skill, unique):
    tag = unique("tag")
    names = [f"{tag}_{number}" for number in range(51)]
    upload(api, [{"name": name, "description": "One of many."} for name in names])
    spared = make_skill()
    page.goto(f"/skills?q={tag}")
    page.get_by_label("Select all on this page").check()
    page.get_by_label("All 51 that match").check()
    page.get_by_role("button", name="Archive").click()
    confirm(page)
    expect(page.locator(".toast")).to_contain_text("Changed 51 skills")
    left = server.sql("SELECT name FROM skills_app_skill WHERE NOT archived AND name = ANY(%s)", [[*names, spared]])
    assert left == [{"name": spared}]


def test_a_switch_works_by_keyboard_and_updates_the_counts(page, make_skill):
    page.goto(f"/skills?q={make_skill()}")
    off = int(page.locator("#count-off").inner_text())
    page.get_by_role("switch").press("Space")
    expect(page.locator("#count-off")).to_have_text(str(off + 1))
    expect(page.get_by_role("switch")).to_be_focused()


def test_a_stale_switch_changes_nothing_and_shows_the_present_state(page, api, make_skill):
    name = make_skill()
    page.goto(f"/skills?q={name}")
    answer(api.patch(f"/skills/{name}", json={"allowlist": []}))
    page.get_by_role("switch").click()
    expect(page.locator(".toast")).to_contain_text("Someone else changed")
    expect(page.get_by_role("cell", name="Nobody")).to_be_visible()
    assert answer(api.get(f"/skills/{name}"))["enabled"]


def test_rolling_back_the_description_keeps_the_rest(page, api, released):
    page.goto(f"/skills/{released}/versions?version=1")
    page.get_by_role("button", name="Roll back the description only").click()
    confirm(page)
    expect(page.get_by_text("Version 3 is live.")).to_be_visible()
    definition = answer(api.get(f"/skills/{released}"))["definition"]
    assert (definition["description"], definition["timeout_s"]) == ("Old words", 9)


def test_a_cancelled_or_stale_rollback_undoes_nothing(page, api, released):
    page.goto(f"/skills/{released}/versions?version=1")
    page.get_by_role("button", name="Roll back to v1").click()
    page.keyboard.press("Escape")
    answer(api.post(f"/skills/{released}/versions", json={"description": "The fix"}), 201)
    assert answer(api.post(f"/skills/{released}/publish", json={"version": 3}))["live_version"] == 3
    page.get_by_role("button", name="Roll back to v1").click()
    confirm(page)
    expect(page.locator(".toast")).to_contain_text("Someone else changed")
    assert answer(api.get(f"/skills/{released}"))["live_version"] == 3


def test_the_allowlist_is_edited_from_the_skill(page, agent, make_agent, make_skill):
    name, other = make_skill(), make_agent()
    page.goto(f"/skills/{name}/access")
    page.get_by_label(agent.name).uncheck()
    page.get_by_label(other.name).check()
    page.get_by_role("button", name="Save access").click()
    expect(page.locator(".toast")).to_contain_text("Access is saved")
    assert (agent.call(name)["status"], other.call(name)["status"]) == ("rejected", "ready")


def test_archiving_hides_a_skill_and_restoring_brings_it_back(page, agent, make_skill):
    name = make_skill()
    page.goto(f"/skills/{name}")
    page.get_by_label("More").click()
    page.get_by_role("button", name="Archive").click()
    confirm(page)
    expect(page.locator(".toast")).to_contain_text("is archived")
    assert agent.call(name)["status"] == "rejected"
    page.get_by_label("More").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator(".toast")).to_contain_text("is restored")
    assert agent.call(name)["status"] == "ready"


def test_a_workflow_is_drawn_and_a_version_that_breaks_it_is_flagged(page, api, make_skill, downstream):
    step = make_skill(parameters={"id": {"type": "string"}}, executor=downstream.executor())
    steps = [{"skill": step, "input_mapping": {"id": "order"}, "output_mapping": {"state": "status"}}]
    workflow = make_skill(parameters={"order": {"type": "string"}}, executor={"type": "workflow", "steps": steps})
    page.goto(f"/skills/{workflow}")
    expect(page.locator(".steps code")).to_have_text(["order → id", "state → status"])

    answer(api.post(f"/skills/{step}/versions", json={"parameters": {"code": {"type": "string"}}}), 201)
    page.goto(f"/skills/{step}/versions")
    expect(page.locator(".notice.warn")).to_contain_text(f"This would break the workflow {workflow}")


def test_markup_in_a_definition_stays_text(page, make_skill):
    markup = '<img src=x onerror="alert(1)">{0}'
    name = make_skill(title=markup, description=markup, group=markup, parameters={markup: {"description": markup}})
    for path in (f"?q={name}", f"/{name}", f"/{name}/versions", f"/{name}/edit"):
        page.goto(f"/skills{path}")
        expect(page.get_by_role("main")).to_contain_text(markup)
        assert page.locator("main img").count() == 0


def test_the_keyboard_reaches_a_skill_from_anywhere(page, make_skill):
    name = make_skill()
    page.goto("/")
    page.keyboard.press("Control+k")
    page.keyboard.insert_text(name)
    expect(page.locator("#jump-results a")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def test_enter_in_the_go_to_box_waits_for_what_was_typed(page, make_skill):
    name = make_skill()
    page.goto("/agents")
    page.keyboard.press("Control+k")
    expect(page.locator("#jump-results a").first).to_have_text("Overview")
    type_and_enter = """(box, name) => {
        box.value = name;
        box.dispatchEvent(new Event("input"));
        box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    }"""
    page.locator("#jump input").evaluate(type_and_enter, name)
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
