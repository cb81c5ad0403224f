"""People, tokens, the audit log and the API reference, in a browser."""

import re

from playwright.sync_api import expect as see

from tests.harness.browser import PASSWORD
from tests.harness.clients import Api, expect


def confirm(page):
    page.locator("#confirm [value=yes]").click()


def test_an_admin_invites_someone_and_later_deactivates_them(page, sign_in, unique):
    name = unique("colleague")
    page.goto("/people")
    page.get_by_role("button", name="Add a person").click()
    form = page.locator("#add-person")
    form.get_by_label("User name").fill(f"{name} x")
    form.get_by_label("Role").select_option("editor")
    form.get_by_role("button", name="Add").click()
    see(form).to_contain_text("with no spaces")
    see(form.get_by_label("Role")).to_have_value("editor")
    form.get_by_label("User name").fill(name)
    form.get_by_role("button", name="Add").click()
    link = page.locator("#password-link pre").inner_text()
    page.reload()
    see(page.locator("#password-link, .errors")).to_have_count(0)

    invited = sign_in(None)
    invited.goto(link)
    for box in invited.locator("[type=password]").all():
        box.fill(PASSWORD)
    invited.keyboard.press("Enter")
    see(invited.locator(".sidebar")).to_contain_text(name)
    assert invited.goto(link).status == 410

    page.goto(f"/people?q={name}")
    page.get_by_label(f"More for {name}").click()
    page.get_by_role("button", name="Deactivate").click()
    confirm(page)
    see(page.locator(".toast")).to_contain_text(name)
    invited.goto("/skills")
    assert "/sign-in" in invited.url


def test_a_viewer_makes_a_token_sees_it_once_and_revokes_it(server, sign_in, cleanup, unique):
    page, name = sign_in("viewer"), unique("CI")
    page.goto("/tokens")
    page.get_by_role("button", name="New token").click()
    page.get_by_label("What is it for?").fill(name)
    page.keyboard.press("Enter")
    script = cleanup.enter_context(Api(server.url, page.locator("#secret pre").first.inner_text()))
    assert expect(script.get("/me"))["name"] == page.username

    page.reload()
    assert script.token not in page.content()
    see(page.get_by_role("row", name=name)).to_have_count(1)
    page.get_by_role("row", name=name).get_by_role("button", name="Revoke").click()
    confirm(page)
    see(page.locator(".toast")).to_contain_text("revoked")
    assert script.get("/me").status_code == 401


def test_the_audit_log_shows_before_and_after_as_text(api, page, make_skill):
    name = make_skill(description="查询订单")
    expect(api.post(f"/skills/{name}/versions", json={"description": "查询订单<script>alert(1)</script>"}), 201)
    for turn in range(51):
        expect(api.patch(f"/skills/{name}", json={"enabled": turn % 2 == 1}))
    page.goto(f"/audit?skill={name}")
    see(page.locator("tbody tr").first).to_contain_text("enabled: true → false")
    page.locator("a[href*='after=']").click()
    see(page.locator("tbody tr")).to_have_count(3)
    page.get_by_role("link", name="Saved a version").click()
    see(page.locator("ins").last).to_have_text("<script>alert(1)</script>")


def test_the_api_reference_needs_nothing_from_elsewhere(server, sign_in):
    page, fetched = sign_in("viewer"), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto("/api-docs")
    page.locator("#post_runtime_calls summary").click()
    see(page.locator("#post_runtime_calls")).to_contain_text("Idempotency-Key")
    page.get_by_role("link", name="Management API").click()
    page.locator("#post_skills summary").click()
    see(page.locator("#post_skills pre")).to_contain_text(f"curl -X POST {server.url}/api/v1/skills")
    assert all(url.startswith(server.url) for url in fetched)


def test_a_role_changes_only_on_save_and_never_from_a_stale_page(api, page, unique):
    name = unique("colleague")
    expect(api.post("/users", json={"name": name, "role": "editor"}), 201)
    page.goto(f"/people?q={name}")
    role, save = page.get_by_label(f"Role of {name}"), page.get_by_role("button", name="Save")
    see(save).to_be_hidden()
    role.press("ArrowDown")
    see(role).to_have_value("owner")
    see(save).to_be_visible()
    assert expect(api.get(f"/users/{name}"))["role"] == "editor"

    expect(api.patch(f"/users/{name}", json={"role": "viewer"}))
    save.click()
    see(page.locator(".toast")).to_contain_text("nothing was done")
    see(role).to_have_value("viewer")
    role.select_option("editor")
    save.click()
    see(page.locator(".toast")).to_contain_text("Saved")
    assert expect(api.get(f"/users/{name}"))["role"] == "editor"


def test_the_audit_log_names_a_switch_off_links_to_calls_and_filters_by_date(api, page, agent, make_skill, downstream):
    downstream.on("/pay", {})
    name = make_skill(executor=downstream.executor("/pay", "POST"))
    call_id = agent.call(name)["call_id"]
    expect(api.post(f"/calls/{call_id}/decision", json={"approve": False}))
    for change in ({"enabled": False}, {"enabled": True}, {"allowlist": []}):
        expect(api.patch(f"/skills/{name}", json=change))
    page.goto(f"/audit?skill={name}")
    rows = page.locator("tbody tr")
    see(rows).to_contain_text(["Changed who may call", "Switched a skill on", "Switched a skill off", "Declined"])
    see(page.get_by_role("link", name="Open the call")).to_have_attribute("href", f"/calls/{call_id}")

    page.get_by_label("Kind of change").select_option(label="Switched a skill off")
    see(rows).to_have_text([re.compile("Switched a skill off")])
    page.get_by_role("button", name="Period").click()
    page.get_by_label("Until").fill("2020-01-01T00:00")
    page.get_by_role("button", name="Apply").click()
    see(rows).to_have_count(0)
    see(page.get_by_label("Until")).to_have_value("2020-01-01T00:00")
