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


def held_refund(page, chatty, model, refund):
    model.script(model.calls((refund, {"amount": 30})))
    page.goto(f"/playground?agent={chatty.name}&user=u1")
    say(page, "Refund it.")
    expect(page.get_by_text("Refund ¥30?").first).to_be_visible()
    return page.locator(".trial > summary")


def test_an_approved_action_shows_that_it_ran_though_the_model_then_fails(page, chatty, model, make_refund, downstream):
    card = held_refund(page, chatty, model, make_refund())
    model.script(web.json_response({"error": {"message": "no such model"}}, status=404), "All done.")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("no such model")
    expect(card.locator(".badge.good")).to_have_count(1)
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("button", name="Ask the model again").click()
    expect(page.get_by_role("log")).to_contain_text("All done.")
    expect(card).to_have_count(1)
    assert (len(downstream.requests), model.chats[-1]["messages"][-1]["content"]) == (1, '{"refunded":true}')


def test_a_call_that_waits_is_decided_as_the_user_it_was_made_for(page, api, chatty, model, make_refund):
    refund = make_refund()
    card = held_refund(page, chatty, model, refund)
    page.get_by_label("End user").fill("u2")
    page.get_by_role("button", name="Decline").click()
    expect(card).to_contain_text("Declined")
    [logged] = api.get("/calls", params={"skill": refund}).json()["results"]
    assert (logged["user"], logged["status"]) == ("u1", "declined")
    say(page, "Hello")
    expect(page.get_by_role("status")).to_contain_text("Start a new chat")
    with page.expect_navigation():
        page.get_by_role("button", name="New chat").click()
    expect(page.get_by_label("End user")).to_have_value("u2")


def test_a_call_for_an_operator_waits_for_another_one(page, api, chatty, model, make_refund, downstream):
    refund = make_refund(confirm_by="operator")
    held_refund(page, chatty, model, refund)
    expect(page.get_by_text("Another operator must approve this call.")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    say(page, "yes")
    expect(page.locator(".bubble").last).to_have_text("OK")

    page.goto(f"/playground/skill?agent={chatty.name}&skill={refund}")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_text("Another operator must approve this call.")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert not downstream.requests
    address = page.get_by_role("link", name="Open in the call log").get_attribute("href")
    assert api.post(f"{address}/decision", json={"approve": True}).json()["status"] == "ok"
    page.get_by_role("button", name="Check again").click()
    expect(page.locator("#outcome")).to_contain_text("refunded")


def test_a_draft_that_the_gate_holds_says_why_it_did_not_run(page, api, agent, make_refund, downstream):
    refund = make_refund()
    api.patch(f"/skills/{refund}", json={"require_evaluation": True})
    api.post(f"/skills/{refund}/versions", json={"timeout_s": 9})
    page.goto(f"/playground/skill?agent={agent.name}&skill={refund}&version=2")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#outcome .notice")).to_contain_text("must pass its evaluation")
    page.get_by_role("link", name="Evaluate it").click()
    expect(page).to_have_url(f"/skills/{refund}/tests")
    assert not downstream.requests


def test_findings_are_in_the_pages_language_while_the_model_gets_english(sign_in, agent, make_skill):
    skill = make_skill(parameters={"n": {"type": "integer", "minimum": 1}})
    answer = agent.call(skill, {"n": "0"})
    assert answer["error"]["message"] == "`n` must be at least 1. Example: 1."
    page = sign_in(locale="zh-CN")
    page.goto(f"/calls/{answer['call_id']}")
    for finding in ("`n` 不能小于 1。示例：1。", "字符串已转换为整数。"):
        expect(page.get_by_text(finding)).to_be_visible()


def test_values_go_under_their_names_on_whichever_version_the_user_gets(page, api, agent, make_skill, downstream):
    text = {"type": "string"}
    first = {"来源 a": text, "to": text, "speed": {"enum": ["fast"]}}
    skill = make_skill(parameters=first, executor=downstream.executor())
    page.goto(f"/playground/skill?agent={agent.name}&skill={skill}")
    api.post(f"/skills/{skill}/versions", json={"parameters": {"speed": text, "to": text, "来源 a": text}})
    assert api.post(f"/skills/{skill}/publish", json={"version": 2}).is_success
    page.get_by_label("来源 a").fill("alice")
    page.get_by_label("to", exact=True).fill("bob")
    page.get_by_label("speed").select_option(label="fast")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#outcome summary")).to_contain_text("v2")
    assert dict(downstream.requests[0].query) == {"来源 a": "alice", "to": "bob", "speed": "fast"}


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
