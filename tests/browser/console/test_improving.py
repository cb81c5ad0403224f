import json

from playwright.sync_api import expect as see

from skills_app.core.evaluations.improving import is_held_out
from tests.harness.clients import expect


def test_from_a_call_without_a_message_to_a_better_description(page, api, agent, make_skill, model, downstream):
    downstream.on("/stock", {})
    skill = make_skill(description="Looks up goods.", executor=downstream.executor("/stock"))
    messages = [f"Is item {number} in stock?" for number in range(40)]
    held_out = [message for message in messages if is_held_out(message)][:6]
    for message in [*held_out[1:], next(message for message in messages if not is_held_out(message))]:
        expect(api.post("/test-cases", json={"message": message, "skill": skill}), 201)

    def reply(chat):
        if "tools" not in chat:
            return json.dumps({"drafts": [{"description": "Finds goods."}, {"description": "Use for <b>stock</b>."}]})
        return model.calls((skill, {})) if "stock" in str(chat["tools"]) else "Hello."

    model.default = reply
    page.goto(f"/skills/{skill}/tests")
    see(page.get_by_text("There are too few test cases.")).to_be_visible()

    page.goto(f"/calls/{agent.call(skill, {})['call_id']}")
    page.get_by_role("link", name="Make a test case").click()
    page.get_by_label("The user's message").fill(held_out[0])
    page.get_by_role("button", name="Make a test case").click()
    see(page.get_by_text("The test case was added.")).to_be_visible()

    page.goto(f"/skills/{skill}/tests")
    form = page.locator("form", has=page.get_by_role("button", name="Improve it"))
    form.get_by_label("Model connection").select_option(model.connection)
    form.get_by_label("Model", exact=True).fill("scripted")
    form.get_by_role("button", name="Improve it").click()
    see(page.get_by_text("was saved as v2")).to_be_visible(timeout=60_000)
    see(page.locator("section", has_text="Draft 1")).to_contain_text("No better")
    see(page.locator("section", has_text="Winner")).to_contain_text("<b>")
    see(page.get_by_text("would not have been caught")).to_be_visible()
    assert agent.versions()[skill] == 1
