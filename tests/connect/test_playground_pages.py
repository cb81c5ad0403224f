"""The playground in a browser."""

from aiohttp import web
from playwright.sync_api import expect


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def test_a_chat_with_a_chosen_version_an_approval_and_a_client_run_call(
    page, api, chatty, model, lookup, make_refund, make_skill, downstream
):
    api.post(f"/skills/{lookup}/versions", json={"output_fields": ["city"]})
    refund, local = make_refund(confirmation_policy="never"), make_skill()
    model.script(model.calls((lookup, {"id": "7"})), "<b>Shenzhen</b>")
    page.goto(f"/playground?agent={chatty.name}&user=u1&skill={lookup}")
    with page.expect_navigation():
        page.get_by_label("Version", exact=True).select_option("2")
    say(page, "Where is order 7?")
    thread = page.get_by_role("log")
    expect(thread.get_by_text("<b>Shenzhen</b>")).to_be_visible()
    expect(thread).to_contain_text("Turn 1: 3 skills offered, about")
    thread.locator(".trial > summary").click()
    for shown in ("v2", '{"id": "7"}', "Repaired", "深圳"):
        expect(thread.locator(".trial")).to_contain_text(shown)

    model.script(model.calls((refund, {"amount": 30})), model.calls((local, {})), "All done.")
    say(page, "Refund it.")
    expect(page.get_by_text("Refund ¥30?")).to_be_visible()
    assert not downstream.sent_to("/refunds")
    page.get_by_role("button", name="Approve").click()
    page.locator("[name=result]").fill('{"printed": true}')
    page.get_by_role("button", name="Return the result").click()
    expect(thread).to_contain_text("All done.")
    assert len(downstream.sent_to("/refunds")) == 1
    assert model.chats[-1]["messages"][1]["content"] == "Where is order 7?"
    assert model.chats[-1]["messages"][-1]["content"] == '{"printed":true}'


def test_a_models_failure_keeps_what_was_typed(page, chatty, model):
    model.script(web.json_response({"error": {"message": "no such model"}}, status=404))
    page.goto(f"/playground?agent={chatty.name}")
    say(page, "Hello")
    expect(page.get_by_role("status")).to_contain_text("no such model")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Hello")


def test_one_skill_from_its_form(page, agent, make_refund, downstream):
    parameters = {
        "amount": {"type": "integer", "required": True},
        "code": {"type": "string"},
        "reason": {"enum": ["damaged", "late"]},
        "urgent": {"type": "boolean"},
        "items": {"type": "array"},
        "unused": {"type": "string"},
    }
    skill = make_refund(parameters=parameters)
    page.goto(f"/playground/skill?agent={agent.name}&skill={skill}")
    page.get_by_label("amount").fill("lots")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#outcome")).to_contain_text("INVALID_ARGUMENTS")
    for name, text in {"amount": "12", "code": "007", "items": "[1, 2]"}.items():
        page.get_by_label(name).fill(text)
    page.get_by_label("reason").select_option(label="late")
    page.get_by_label("urgent").select_option(label="false")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("button", name="Decline").click()
    expect(page.locator("#outcome")).to_contain_text("DECLINED")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#outcome")).to_contain_text("refunded")
    [sent] = downstream.requests
    assert sent.json == {"amount": 12, "code": "007", "reason": "late", "urgent": False, "items": [1, 2]}


def test_replay_against_another_version(page, api, agent, lookup):
    original = agent.call(lookup, {"id": 7}, user="u9")
    api.post(f"/skills/{lookup}/versions", json={"output_fields": ["city"]})
    page.goto(f"/calls/{original['call_id']}")
    page.get_by_role("link", name="Replay in the playground").click()
    expect(page.get_by_label("End user")).to_have_value("u9")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#outcome")).to_contain_text("They are the same.")
    with page.expect_navigation():
        page.get_by_label("Version", exact=True).select_option("2")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#outcome del").first).to_contain_text("order")


def test_a_viewer_gets_the_snippets_but_not_the_playground(sign_in, agent, lookup):
    page = sign_in("viewer")
    page.goto(f"/agents/{agent.name}")
    expect(page.locator("details[open] pre")).to_contain_text(lookup)
    assert page.goto("/playground").status == 403
