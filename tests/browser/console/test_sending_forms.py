"""A form is sent on purpose and once, and what was typed outlives a sign-in."""

from playwright.sync_api import expect

from tests.harness.browser import PASSWORD
from tests.harness.clients import Agent
from tests.harness.clients import expect as answer


def sign_in_again(page):
    page.fill("[name=username]", page.username)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_double_click_makes_one_key_and_shows_it(page, server, api, unique):
    name = unique("agent")
    page.goto("/agents")
    page.get_by_role("button", name="New agent").click()
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Create agent").dblclick()
    first = page.locator("#new-key pre").inner_text()
    page.get_by_role("button", name="New key").click()
    page.get_by_role("button", name="Create key").dblclick()
    expect(page.locator("#new-key pre")).not_to_have_text(first)
    assert len(answer(api.get(f"/agents/{name}"))["keys"]) == 2
    with Agent(server.url, name, page.locator("#new-key pre").inner_text()) as agent:
        assert agent.get("/tools").status_code == 200


def test_a_second_click_does_not_press_the_button_that_arrived_under_it(sign_in, api, make_skill):
    name, page = make_skill(), sign_in(new=True)  # A page cannot be given its real clock back.
    page.clock.install()
    for url in (f"/skills?q={name}", f"/skills/{name}"):  # One swaps its row, and one loads a page.
        answer(api.patch(f"/skills/{name}", json={"enabled": True}))
        page.goto(url)
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
        spot, posts = centre(page.get_by_role("switch")), []
        page.on("request", lambda request, posts=posts: request.method == "POST" and posts.append(request))
        page.mouse.click(*spot)
        expect(page.get_by_role("switch")).not_to_be_checked()
        page.wait_for_load_state()
        page.clock.run_for(400)
        page.mouse.click(*spot)
        page.clock.run_for(700)  # A part of the page that arrived late may have started the wait anew.
        assert len(posts) == 1
        page.get_by_role("switch").click()
        expect(page.get_by_role("switch")).to_be_checked()
        page.clock.resume()


def test_a_double_click_does_not_pass_through_a_question(page, agent):
    page.goto(f"/agents/{agent.name}")
    revoke, yes = page.get_by_role("button", name="Revoke"), page.locator("#confirm [value=yes]")
    revoke.press("Enter")
    x, y = centre(yes)
    page.keyboard.press("Escape")
    revoke.evaluate(
        "(button, [x, y]) => Object.assign(button.style, {position: 'fixed', left: `${x - 20}px`, top: `${y - 12}px`})",
        [x, y],
    )
    page.mouse.dblclick(x, y)
    expect(yes).to_be_visible()
    assert agent.get("/tools").status_code == 200


def test_enter_on_a_tick_grants_nothing(page, make_agent, make_skill):
    name, other = make_skill(), make_agent()
    page.goto(f"/skills/{name}/access")
    page.evaluate("addEventListener('submit', () => (window.wasSent = true))")
    page.get_by_label(other.name).check()
    page.get_by_label(other.name).press("Enter")
    expect(page.locator("[aria-busy], .toast")).to_have_count(0)
    assert not page.evaluate("window.wasSent")
    assert name not in other.versions()


def test_a_pressed_button_is_busy_and_drops_further_presses(page, downstream):
    held = []
    page.goto(f"/connections/{downstream.connection}")
    downstream.on("*", {})
    page.route("**/test", lambda route: held.append(route))
    button = page.get_by_role("button", name="Test connection")
    with page.expect_request("**/test"):
        button.press("Enter")
    expect(button).to_have_attribute("aria-busy", "true")
    button.press("Enter")
    page.unroute("**/test")
    expect(page.locator("#verdict")).to_contain_text("The system answered")
    assert len(downstream.requests) == 1
    with page.expect_response("**/test"):
        button.click()
    assert len(downstream.requests) == 2


def test_the_editor_comes_back_whole_after_signing_in_again(page, api, make_skill):
    name = make_skill()
    page.goto(f"/skills/{name}/edit")
    page.context.clear_cookies()
    page.locator("[name=description]").fill("Typed after the session ended.")
    page.locator("[data-add-parameter]").click()
    page.locator(".parameter-rows [name=parameter_name]").last.fill("order_id")
    expect(page.locator(".toast")).to_contain_text("You have been signed out")
    page.get_by_role("button", name="Save and compare").click()
    sign_in_again(page)
    expect(page.locator(".toast")).to_contain_text("not saved yet")
    page.get_by_role("button", name="Save and compare").click()
    page.wait_for_url("**/versions*")
    saved = answer(api.get(f"/skills/{name}/versions/2"))["definition"]
    assert saved["description"] == "Typed after the session ended."
    assert list(saved["parameters"]["properties"]) == ["order_id"]


def test_a_form_outlives_a_sign_in_from_another_tab(page, api, agent):
    page.goto(f"/agents/{agent.name}/settings")
    page.get_by_label("Most calls a minute").fill("77")
    other_tab = page.context.new_page()
    other_tab.goto("/sign-in?next=/groups")
    other_tab.username = page.username
    sign_in_again(other_tab)
    other_tab.wait_for_url("**/groups")
    page.get_by_role("button", name="Save settings").click()
    page.get_by_role("link", name="Back to the form").click()
    expect(page.get_by_label("Most calls a minute")).to_have_value("77")
    page.get_by_role("button", name="Save settings").click()
    expect(page.locator(".toast")).to_contain_text("is saved")
    assert answer(api.get(f"/agents/{agent.name}"))["rate_limit"] == 77


def test_a_secret_is_not_kept_for_the_sign_in(page, downstream):
    page.goto(f"/connections/{downstream.connection}")
    page.get_by_label("Most calls at once").fill("3")
    page.get_by_label("Headers").fill("Authorization: Bearer never-kept")
    page.context.clear_cookies()
    page.get_by_role("button", name="Save connection").click()
    page.wait_for_url(lambda url: "/sign-in" in url)
    assert "never-kept" not in page.evaluate("sessionStorage.unsent")
    sign_in_again(page)
    expect(page.get_by_label("Most calls at once")).to_have_value("3")
    page.get_by_role("button", name="Save connection").click()
    expect(page.locator(".toast")).to_contain_text("is saved")
