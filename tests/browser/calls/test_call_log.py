import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.clients import expect as answered

SCRIPT = "<script>throw 1</script>"


@pytest.fixture
def skill(make_skill, downstream):
    downstream.on("*", {"st": 7, "ops": SCRIPT})
    parameters = {"properties": {"city": {"type": "string"}, "count": {"type": "integer"}}}
    shape = {"output_fields": ["st"], "output_labels": {"st": "库存"}}
    return make_skill(parameters=parameters, executor=downstream.executor(), **shape)


def test_from_a_search_to_a_call_and_its_conversation(page, agent, skill):
    agent.call(skill, {"city": "深圳市", "count": "3", "x": SCRIPT}, conversation="a/b&c", message="有货吗")
    agent.call(skill, {"city": "北京市"}, conversation="a/b&c", message=SCRIPT)
    page.goto(f"/calls?skill={skill}")
    page.get_by_role("searchbox").fill("深圳")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"/calls?q=%E6%B7%B1%E5%9C%B3&skill={skill}")
    expect(page.locator("tbody tr")).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = Path(download.value.path()).read_text("utf-8-sig")
    assert ("深圳市" in exported, "北京市" in exported) == (True, False)

    page.get_by_role("link", name=skill).click()
    sent, precheck, result = page.locator(".stages > li").all()
    expect(sent).to_contain_text('"3"')
    expect(precheck).to_contain_text("A string was read as an integer.")
    expect(precheck.locator("del").last).to_contain_text(SCRIPT)
    expect(result.locator("pre")).to_contain_text([SCRIPT, '"库存": 7'])

    page.get_by_role("link", name="a/b&c").click()
    expect(page.locator(".timeline > li")).to_contain_text(["有货吗", "深圳市", SCRIPT, "北京市"])


def test_live_tail_shows_new_calls(page, agent, skill):
    page.goto(f"/calls?skill={skill}")
    page.get_by_role("link", name="Live tail").click()
    expect(page.get_by_text("No calls match")).to_be_visible()
    agent.call(skill, {"city": "Oslo"})
    expect(page.locator("tbody tr")).to_contain_text(["Oslo"])


def test_times_are_typed_in_the_readers_zone(sign_in, agent, skill):
    agent.call(skill)
    page = sign_in(timezone_id="Asia/Shanghai")
    page.goto(f"/calls?skill={skill}")
    page.get_by_role("button", name="More filters").click()
    an_hour_ago_there = f"{datetime.now(UTC) + timedelta(hours=7):%Y-%m-%dT%H:%M}"
    page.get_by_label("From").fill(an_hour_ago_there)
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**since=**")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("From")).to_have_value(an_hour_ago_there)

    page.goto("/calls?since=yesterday&user=kept")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_label("End user")).to_have_value("kept")


def test_a_workflow_marks_the_step_that_failed(page, agent, make_skill, skill, downstream):
    downstream.on("/broken", {}, status=500)
    broken = make_skill(executor=downstream.executor("/broken"))
    steps = [{"skill": skill}, {"skill": skill, "when": "false"}, {"skill": broken}, {"skill": skill}]
    call = agent.call(make_skill(executor={"type": "workflow", "steps": steps}))
    page.goto(f"/calls/{call['call_id']}")
    expect(page.locator(".chain > li")).to_contain_text(["OK", "Skipped", "DOWNSTREAM_ERROR", "Not reached"])
    page.locator(".chain .stopped").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(broken)


def test_a_viewer_sees_no_payloads(sign_in, agent, skill):
    call = agent.call(skill, {"city": "Private"}, conversation="c", message="Private")
    page = sign_in("viewer")
    timeline = f"/calls/conversation?agent={agent.name}&conversation=c"
    for address in (f"/calls?skill={skill}", f"/calls/{call['call_id']}", timeline, f"/calls.csv?skill={skill}"):
        text = page.request.get(address).text()
        assert skill in text
        assert not [word for word in ("Private", "库存", "throw") if word in text]
    assert [page.request.get(address).status for address in ("/calls?q=P", "/calls.csv?q=P", "/approvals")] == [403] * 3


def test_versions_are_compared_on_the_skills_page(page, server, api, agent, skill):
    agent.call(skill, {"count": "many"})
    answered(api.post(f"/skills/{skill}/versions", json={"description": "Does something for a shop."}), 201)
    answered(api.post(f"/skills/{skill}/publish", json={"version": 2}))
    agent.call(skill)
    server.python("from agents_app.call_log.statistics.rollups import roll_up; roll_up()")
    page.goto(f"/skills/{skill}")
    figures = page.locator("#skill-statistics")
    expect(figures).to_contain_text("0% → 100%")
    expect(figures.locator("ins")).to_have_text("shop")
    expect(figures.get_by_role("row", name="count v1")).to_be_visible()
    figures.get_by_label("Second version").select_option("1")
    expect(figures.locator("ins")).to_have_count(0)


def test_an_admin_erases_an_end_user(page, api, agent, skill, unique):
    user = unique("user")
    agent.call(skill, user=user)
    page.goto("/retention")
    page.get_by_label("End user").fill(user)
    page.get_by_role("button", name="Find what is stored").click()
    expect(page.locator(".facts dd").first).to_have_text("1")
    page.get_by_role("button", name="Erase").click()
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    expect(page.get_by_role("status")).to_contain_text("erased")
    assert answered(api.get("/calls", params={"user": user}))["results"] == []


def test_awkward_text_breaks_no_page(page, agent, make_skill, downstream):
    awkward = "a\0b\ud800<b>&/?#"
    downstream.on("*", json.dumps({awkward: awkward}).encode(), headers={"Content-Type": "application/json"})
    parameters = {"properties": {"text": {"type": "string"}}}
    query = make_skill(parameters=parameters, executor=downstream.executor(method="POST"), kind="query")
    action = make_skill(parameters=parameters, confirmation_policy="always", confirmation_message="{text}?")
    for skill in (query, action, awkward):
        body = dict.fromkeys(("id", "user", "conversation", "message"), awkward)
        body |= {"skill": skill, "arguments": json.dumps({"text": awkward, awkward: 10**30})}
        call = answered(agent.post("/calls", content=json.dumps(body)))
        assert page.goto(f"/calls/{call['call_id']}").ok
    page.locator("[href^='/calls/conversation']").click()
    expect(page.locator(".timeline > .made")).to_have_count(3)
    for address in ("/approvals", f"/calls?agent={agent.name}", f"/calls.csv?agent={agent.name}"):
        assert page.request.get(address).ok


def test_a_viewer_sees_no_arguments_in_the_precheck(sign_in, api, agent, make_skill):
    rule = {"check": "int(args.count) > 0", "message": "Give a count."}
    parameters = {"count": {"type": "string"}, "prices": {"type": "object", "additionalProperties": {"type": "number"}}}
    skill, viewer = make_skill(parameters=parameters, rules=[rule]), sign_in("viewer")
    for arguments in ({"count": "Private"}, {"prices": {"Private": []}}, {"count": "1", "prices": {"Private": "2"}}):
        address = f"/calls/{agent.call(skill, arguments)['call_id']}"
        assert "Private" not in viewer.request.get(address).text()
        assert "Private" in api.get(address).text
    answered(api.patch(f"/skills/{skill}", json={"enabled": False}))
    assert "switched off" in viewer.request.get(f"/calls/{agent.call(skill)['call_id']}").text()


def test_a_workflow_that_came_to_hold_an_action_offers_no_replay(page, api, agent, make_skill, downstream):
    downstream.on("*", {})
    step = make_skill(executor=downstream.executor())
    workflow = make_skill(executor={"type": "workflow", "steps": [{"skill": step}]})
    assert "Replay in" in page.request.get(f"/calls/{agent.call(workflow)['call_id']}").text()
    answered(api.post(f"/skills/{step}/versions", json={"kind": "action", "confirmation_policy": "never"}), 201)
    answered(api.post(f"/skills/{step}/publish", json={"version": 2}))
    assert "Replay in" not in page.request.get(f"/calls/{agent.call(workflow)['call_id']}").text()
