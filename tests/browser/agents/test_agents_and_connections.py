import re

from playwright.sync_api import expect

from tests.harness.clients import Agent
from tests.harness.clients import expect as answer

SECRET = "s3cret-token-value"


def status_with(server, name, key):
    with Agent(server.url, name, key) as client:
        return client.post("/calls", json={"skill": "anything"}).status_code


def test_a_key_is_shown_once_rotated_with_overlap_and_revoked(page, server, unique):
    name = unique("客服")
    page.goto("/agents")
    page.get_by_role("button", name="New agent").click()
    page.get_by_label("Name").fill("has spaces")
    page.get_by_role("button", name="Create agent").click()
    expect(page.get_by_role("dialog")).to_contain_text("no spaces")
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Create agent").click()
    first = page.locator("#new-key pre").inner_text()
    page.reload()
    assert first not in page.content()

    page.get_by_role("button", name="New key").click()
    page.get_by_role("button", name="Create key").click()
    second = page.locator("#new-key pre").inner_text()
    assert [status_with(server, name, key) for key in (first, second)] == [200, 200]

    page.get_by_role("button", name="Revoke").last.click()
    page.locator("#confirm [value=yes]").click()
    expect(page.locator(".toast")).to_contain_text("revoked")
    assert [status_with(server, name, key) for key in (first, second)] == [401, 200]


def test_granting_from_the_agents_side_shows_in_what_it_is_served(page, api, make_agent, make_skill, unique):
    tag, other = unique("tag"), make_agent()
    wanted, granted_meanwhile = make_skill(tags=[tag]), make_skill(tags=[tag])
    answer(api.post(f"/skills/{wanted}/versions", json={"description": "For testers"}), 201)
    answer(api.put(f"/skills/{wanted}/rollout", json={"version": 2, "percent": 0, "users": ["tester"]}))
    page.goto(f"/agents/{other.name}/skills?q={tag}")
    answer(api.patch(f"/skills/{granted_meanwhile}", json={"allowlist": [other.name]}))
    page.get_by_label(wanted).check()
    page.get_by_role("button", name="Save access").click()
    expect(page.locator(".toast")).to_contain_text("Access is saved")
    assert [other.call(name)["status"] for name in (wanted, granted_meanwhile)] == ["ready", "ready"]

    for user, version in (("someone", "v1"), ("tester", "v2")):
        page.goto(f"/agents/{other.name}?user={user}")
        expect(page.locator("#served summary", has_text=wanted).locator(".badge")).to_have_text(version)


def test_agent_settings_are_saved_without_undoing_someone_elses(page, api, agent, model):
    page.goto(f"/agents/{agent.name}/settings")
    answer(api.patch(f"/agents/{agent.name}", json={"enabled": False}))
    page.get_by_label("Most calls a minute").fill("120")
    page.get_by_label("Model connection").select_option(model.connection)
    page.get_by_label("System prompt").fill("你是客服。\n简短回答。")
    page.get_by_label("MCP search mode").check()
    page.get_by_label("Time zone").fill("Shanghai")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_label("Time zone")).to_have_accessible_description(re.compile("such as Asia/Shanghai"))
    page.get_by_label("Time zone").fill("Asia/Shanghai")
    page.get_by_role("button", name="Save settings").click()
    expect(page.locator(".toast")).to_contain_text("is saved")
    saved = answer(api.get(f"/agents/{agent.name}"))
    assert (saved["rate_limit"], saved["connection"], saved["mcp_search_only"]) == (120, model.connection, True)
    assert (saved["system_prompt"], saved["enabled"]) == ("你是客服。\n简短回答。", False)


def test_a_connections_secret_survives_errors_and_edits_but_is_never_sent_back(page, downstream, unique):
    name = unique("erp")
    page.goto("/connections/-/new")
    page.get_by_label("Name").fill(name)
    page.get_by_label("URL", exact=True).fill("erp.internal")
    page.get_by_label("Headers").fill(f"Authorization: Bearer {SECRET}\n")
    with page.expect_response(lambda response: response.request.method == "POST") as refused:
        page.get_by_role("button", name="Create connection").click()
    assert SECRET not in refused.value.text()
    expect(page.locator(".errors")).to_contain_text("http or https")
    page.get_by_label("URL", exact=True).fill(downstream.url)
    page.get_by_role("button", name="Create connection").click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()

    page.get_by_label("Most calls at once").fill("4")
    with page.expect_navigation():
        page.get_by_role("button", name="Save connection").click()
    downstream.on("*", {})
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#verdict")).to_contain_text("The system answered")
    assert downstream.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"

    downstream.on("*", {"error": f"{SECRET} has expired"}, status=401)
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#verdict .bad")).to_be_visible()
    assert SECRET not in page.content()

    page.get_by_role("button", name="Delete").click()
    page.locator("#confirm [value=yes]").click()
    expect(page.locator(".toast")).to_contain_text("is deleted")


def test_the_page_of_a_new_key_decrypts_nothing_else(sign_in, server, agent):
    sealed = server.python(f"from skills_app.encryption import seal; print(seal({SECRET!r}))")
    viewer = sign_in("viewer")
    viewer.context.add_cookies([{"name": "shown_once", "value": sealed, "url": server.url}])
    assert viewer.goto(f"/agents/{agent.name}").ok
    assert SECRET not in viewer.content()
