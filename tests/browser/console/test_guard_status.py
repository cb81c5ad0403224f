"""The Rollout tab says how the candidate fares, and why the guard ended it."""

from playwright.sync_api import expect as see

from tests.harness.clients import expect


def test_rescues_and_feedback_show_and_then_the_guards_reason(page, api, agent, make_skill, new_version, downstream):
    skill = make_skill(executor=downstream.executor("/old"))
    new_version(skill, executor=downstream.executor("/new"))
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 100}))
    call_id = agent.call(skill, {})["call_id"]
    expect(agent.post(f"/calls/{call_id}/feedback", json={"good": False, "note": "<b>Out of date</b>"}))
    page.goto(f"/calls/{call_id}")
    see(page.get_by_text("<b>Out of date</b>")).to_be_visible()

    downstream.on("/new", {}, status=404)
    for _ in range(3):
        agent.call(skill, {})
    page.goto(f"/skills/{skill}/rollout")
    see(page.get_by_role("row", name="Rescued").get_by_role("cell").last).to_have_text("3")
    see(page.get_by_role("row", name="Bad feedback").get_by_role("cell").last).to_have_text("1")
    see(page.locator(".card .notice.good")).to_have_count(0)

    for _ in range(4):
        agent.call(skill, {})
    see(page.get_by_text("The guard ended the rollout of v2")).to_be_visible()
    see(
        page.get_by_text("The candidate alone failed").or_(page.get_by_text("never gave a good result"))
    ).to_be_visible()
