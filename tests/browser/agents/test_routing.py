"""An operator finds out why a skill is not used, and fixes it."""

from playwright.sync_api import expect

from tests.harness.shop import open_shop


def test_trying_a_message_shows_the_list_and_what_it_saves(page, api):
    shop = open_shop(api)
    twin = shop.add("twin", "Refund the money paid for an order. <b>Now</b>")
    page.goto(f"/routing?agent={shop.agent.name}")
    expect(page.get_by_text("Ranking by keywords only")).to_be_visible()
    page.get_by_label("The user's message").fill("深圳仓的库存")
    page.get_by_role("button", name="Rank skills").click()

    expect(page.get_by_role("row").filter(has_text=shop["stock"])).to_contain_text("Best match")
    expect(page.locator(".stats")).to_contain_text("Tokens saved")

    page.get_by_role("link", name="Easily confused").click()
    expect(page.get_by_role("row").filter(has_text=twin).filter(has_text=shop["refund"])).to_contain_text("<b>Now</b>")


def test_a_closed_gate_links_to_its_fix(page, api):
    shop = open_shop(api)
    name = shop.add("gift", "Wrap a present.", allowlist=[])
    page.goto(f"/skills/{name}/why?agent={shop.agent.name}")
    expect(page.get_by_text("The first closed gate: Allowlist")).to_be_visible()
    page.get_by_role("link", name="Edit the allowlist").click()
    page.wait_for_url(f"**/skills/{name}/access")

    shop.change("gift", allowlist=[shop.agent.name])
    page.goto(f"/skills/{name}/why?agent={shop.agent.name}&message=refund&limit=2")
    expect(page.get_by_text("The first closed gate: Routing rank")).to_be_visible()
    add_example = page.get_by_role("link", name="Add this message as an example")
    expect(add_example).to_have_attribute("href", f"/skills/{name}/edit?example=refund")
    page.get_by_label("The user's message").fill("wrap my presents")
    page.get_by_label("Most skills").fill("")
    page.get_by_role("button", name="Check the gates").click()
    expect(page.get_by_text("The model is offered this skill for this message")).to_be_visible()


def test_keywords_typed_in_either_language_trigger_a_group(page, api, unique):
    shop, group = open_shop(api), unique("售后")
    page.goto("/groups/-/new")
    page.get_by_label("Name").fill(group)
    page.get_by_label("Trigger keywords").fill("投诉，生气、angry, !!")
    page.get_by_role("button", name="Save group").click()
    expect(page.get_by_text("A keyword has letters or digits")).to_be_visible()
    expect(page.get_by_label("Trigger keywords")).to_have_value("投诉，生气、angry, !!")
    page.get_by_label("Trigger keywords").fill("投诉，生气、angry")
    page.get_by_role("button", name="Save group").click()
    page.wait_for_url("**/groups")

    member = shop.add("complain", "File a grievance.", group=group)
    page.goto(f"/routing?agent={shop.agent.name}&message=我很生气")
    expect(page.get_by_role("link", name=f"生气 → {group}")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text=member)).to_contain_text("Group")
