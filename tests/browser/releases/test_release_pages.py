"""The Rollout and Versions tabs offer the right version, and say what each button does."""

import pytest
from playwright.sync_api import expect as see

from tests.browser.releases.test_releases import confirm
from tests.harness.clients import expect


@pytest.fixture
def skill(api, make_skill, downstream):
    """v1 is live. v2 and v3 are drafts."""
    name = make_skill(executor=downstream.executor("/run"))
    for number in (2, 3):
        expect(api.post(f"/skills/{name}/versions", json={"description": f"Number {number}."}), 201)
    return name


@pytest.fixture
def roll_out(api, skill):
    return lambda number, percent, **plan: expect(
        api.put(f"/skills/{skill}/rollout", json={"version": number, "percent": percent} | plan)
    )


@pytest.fixture
def rollout(api, skill):
    return lambda: expect(api.get(f"/skills/{skill}"))["rollout"]


def test_an_old_or_withdrawn_version_is_not_offered_and_each_button_says_what_it_does(page, api, skill):
    page.goto(f"/skills/{skill}")
    see(page.get_by_role("link", name="Review it")).to_be_visible()
    page.goto(f"/skills/{skill}/rollout")
    see(page.get_by_label("Version", exact=True)).to_have_value("3")
    confirm(page, "Publish")
    see(page.get_by_text("No new version is waiting.")).to_be_visible()

    page.goto(f"/skills/{skill}/versions?version=2")
    see(page.locator(".card-head button")).to_have_text(["Publish the description only", "Publish v2"])
    page.goto(f"/skills/{skill}/versions?version=1")
    see(page.locator(".card-head button")).to_have_text(["Roll back the description only", "Roll back to v1"])
    confirm(page, "Roll back to v1")
    see(page.get_by_text("Version 1 is live.")).to_be_visible()

    page.goto(f"/skills/{skill}")
    assert "Review it" not in page.content()
    page.goto(f"/skills/{skill}/versions")
    see(page.get_by_role("heading", name="Version 1")).to_be_visible()
    page.goto(f"/skills/{skill}/rollout")
    see(page.get_by_text("No new version is waiting.")).to_be_visible()
    page.get_by_label("Version", exact=True).select_option("3")
    see(page.get_by_role("button", name="Start rollout")).to_be_visible()


def test_replacing_a_rollout_asks_first_and_keeps_its_pins(page, skill, roll_out, rollout):
    roll_out(2, 5, users=["cn=ann,ou=qa"])
    page.goto(f"/skills/{skill}/rollout?version=3")
    users = page.get_by_label("Users")
    users.fill(users.input_value() + "\nqa-1, qa-2，qa 3")
    page.get_by_role("button", name="Start rollout").click()
    see(page.get_by_role("dialog")).to_contain_text("This ends the rollout of v2, which is at 5%.")
    assert rollout()["version"] == 2
    page.get_by_role("dialog").get_by_role("button", name="Start rollout").click()
    see(page.get_by_text("Ended the rollout of v2")).to_be_visible()
    assert (rollout()["version"], rollout()["users"]) == (3, ["cn=ann,ou=qa", "qa-1", "qa-2", "qa 3"])


def test_two_edits_of_a_rollout_merge_or_show_their_clash(page, skill, roll_out, rollout):
    roll_out(2, 5, users=["ann", "bo"])
    page.goto(f"/skills/{skill}/rollout")
    roll_out(2, 25, users=["bo", "cy"])
    page.get_by_label("Users").fill("ann, bo, di")
    page.get_by_role("button", name="Update rollout").click()
    see(page.get_by_text("v2 is now at 25%.")).to_be_visible()
    assert rollout()["users"] == ["bo", "cy", "di"]

    roll_out(2, 1)
    page.get_by_label("Percentage").fill("50")
    page.get_by_role("button", name="Update rollout").click()
    see(page.get_by_text("Someone else changed this to “1”")).to_be_visible()
    assert rollout()["percent"] == 1


def test_an_open_page_follows_the_guard_and_cannot_undo_it(
    page, sign_in, agent, skill, new_version, downstream, roll_out, rollout
):
    downstream.on("/new", {"error": "ledger is locked"}, status=500)
    roll_out(new_version(skill, executor=downstream.executor("/new")), 100)
    page.goto(f"/skills/{skill}/rollout")
    see(page.locator(".page-head")).to_contain_text("v4 · 100%")
    for number in range(12):
        agent.call(skill, {}, user=f"u{number}")
    see(page.locator(".notice.bad", has_text="The guard ended")).to_contain_text("ledger is locked")
    see(page.locator(".page-head")).not_to_contain_text("v4 · 100%")
    see(page.get_by_role("button", name="End rollout")).to_be_disabled()
    see(page.get_by_text("Ended the rollout of v4", exact=False).last).to_be_visible()
    page.get_by_role("button", name="Update rollout").click()
    see(page.get_by_text("Nothing was saved.")).to_be_visible()
    assert rollout() is None

    viewer = sign_in("viewer")
    viewer.goto(f"/skills/{skill}/rollout")
    see(viewer.get_by_text("DOWNSTREAM_ERROR")).to_be_visible()
    assert "ledger" not in viewer.content()


def test_a_phone_reaches_every_version(sign_in, api, skill):
    for number in (4, 5, 6):
        expect(api.post(f"/skills/{skill}/versions", json={"description": f"Number {number}."}), 201)
    phone = sign_in("editor", viewport={"width": 390, "height": 800})
    phone.goto(f"/skills/{skill}/versions")
    see(phone.locator("#version option")).to_have_count(6)
    phone.get_by_label("Version", exact=True).select_option("1")
    see(phone.get_by_role("heading", name="Version 1")).to_be_visible()


def test_switching_off_a_step_names_its_workflow(page, skill, make_skill):
    workflow = make_skill(executor={"type": "workflow", "steps": [{"skill": skill}]})
    page.goto(f"/skills/{skill}/versions")
    page.get_by_role("switch").click()
    see(page.get_by_role("dialog")).to_contain_text(workflow)
