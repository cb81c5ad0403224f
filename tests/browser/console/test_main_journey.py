"""The main job, in a real browser, with each effect checked through the runtime API."""

import mmh3
from playwright.sync_api import expect

OLD = "Look up an order by its id."
NEW = "查询订单的状态。Use it when the customer asks where an order is."
USERS = [f"user-{number}" for number in range(40)]
# A new connection for each request spreads them over both workers.
ANY_WORKER = {"Connection": "close"}


def bucket(skill, user):
    return mmh3.hash(f"{skill}:{user}", signed=False) % 100 + 1


def served(agent, skill, user):
    """The version and description that a user gets."""
    answer = agent.get("/tools", params={"user": user}, headers=ANY_WORKER).json()
    descriptions = {tool["function"]["name"]: tool["function"]["description"] for tool in answer["tools"]}
    return answer["versions"].get(skill), descriptions.get(skill)


def confirm(page, label):
    page.locator("#confirm").get_by_role("button", name=label).click()


def test_switch_grey_release_roll_back_and_read_the_log(page, server, agent, make_skill, downstream, wait_until):
    assert len(server.children("web")) == 2
    downstream.on("/orders/1001", {"status": "已发货"})
    parameters = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    name = make_skill(description=OLD, parameters=parameters, executor=downstream.executor("/orders/{id}"))

    def calls():
        """Each user's call. Calls obey a change at once, so nothing waits."""
        return [agent.call(name, '{"id": "1001"}', user=user, headers=ANY_WORKER) for user in USERS]

    page.goto(f"/skills?q={name}")
    switch = page.get_by_role("switch", name=name)
    switch.click()
    expect(switch).not_to_be_checked()
    assert {call["error"]["code"] for call in calls()} == {"SKILL_UNAVAILABLE"}
    assert downstream.requests == []
    wait_until(lambda: {served(agent, name, user) for user in USERS} == {(None, None)})
    switch.click()
    expect(switch).to_be_checked()
    assert {(call["status"], call["version"]) for call in calls()} == {("ok", 1)}

    page.get_by_role("link", name=name, exact=True).click()
    page.get_by_role("navigation", name="Skill").get_by_role("link", name="Edit").click()
    page.get_by_label("Description", exact=True).fill(NEW)
    page.get_by_role("button", name="Save and compare").click()
    expect(page.locator(".diff ins").first).to_contain_text("查询订单的状态")
    assert {call["version"] for call in calls()} == {1}

    page.get_by_role("link", name="Roll out gradually").click()
    page.get_by_role("slider").fill("30")
    page.get_by_role("button", name="Start rollout").click()
    expect(page.get_by_role("button", name="Update rollout")).to_be_visible()
    versions = [call["version"] for call in calls()]
    assert versions == [2 if bucket(name, user) <= 30 else 1 for user in USERS]
    listed = [(number, NEW if number == 2 else OLD) for number in versions]
    wait_until(lambda: [served(agent, name, user) for user in USERS] == listed)

    page.get_by_role("link", name="Versions").click()
    page.get_by_role("button", name="Publish v2").click()
    confirm(page, "Publish v2")
    expect(page.get_by_text("Version 2 is live.")).to_be_visible()
    assert {call["version"] for call in calls()} == {2}

    page.get_by_role("navigation", name="Versions").get_by_role("link").last.click()
    page.get_by_role("button", name="Roll back to v1").click()
    expect(page.locator("#confirm")).to_contain_text(agent.name)
    confirm(page, "Roll back to v1")
    expect(page.get_by_text("Version 1 is live.")).to_be_visible()
    last = calls()
    assert {call["version"] for call in last} == {1}
    wait_until(lambda: {served(agent, name, user) for user in USERS} == {(1, OLD)})

    page.get_by_role("main").get_by_role("link", name="Call log").click()
    page.locator(f"main a[href$='/calls/{last[-1]['call_id']}']").first.click()
    for seen in ('"1001"', USERS[-1], "已发货"):
        expect(page.get_by_role("main")).to_contain_text(seen)
