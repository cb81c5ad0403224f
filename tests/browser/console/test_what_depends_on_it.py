"""Taking something away says who needs it, and no agent is served what can only fail."""

import pytest
from playwright.sync_api import expect

from tests.harness.clients import expect as answer


@pytest.fixture
def workflow(make_skill):
    return lambda *steps: make_skill(executor={"type": "workflow", "steps": list(steps)})


@pytest.fixture
def step(make_skill, downstream):
    return make_skill(executor=downstream.executor("/step"))


def test_the_console_names_the_workflows_beforehand(page, agent, workflow, step):
    name, question = workflow({"skill": step}), page.locator("#confirm")
    page.goto(f"/skills?q={step}")
    page.get_by_label(f"Select {step}").check()
    page.get_by_role("button", name="Archive").click()
    expect(question).to_contain_text(f"lose a step: {name}")
    page.keyboard.press("Escape")
    page.get_by_role("switch").click()
    expect(question).to_contain_text(f"lose a step: {name}")
    question.locator("[value=yes]").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    page.goto(f"/agents/{agent.name}")
    expect(page.locator("#withheld")).to_contain_text(f"{name} → {step}")


def test_an_agents_model_connection_cannot_be_deleted(page, api, agent, model):
    answer(api.patch(f"/agents/{agent.name}", json={"connection": model.connection}))
    assert agent.name in answer(api.delete(f"/connections/{model.connection}"), 409)["error"]["message"]
    page.goto(f"/connections/{model.connection}")
    expect(page.get_by_role("link", name=agent.name)).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_be_disabled()


def test_an_archived_skill_is_not_restored_without_its_connection(page, api, downstream, step):
    answer(api.delete(f"/skills/{step}"))
    page.goto(f"/connections/{downstream.connection}")
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#confirm")).to_contain_text(step)
    page.locator("#confirm [value=yes]").click()
    expect(page.locator(".toast")).to_contain_text("is deleted")
    refused = answer(api.post("/bulk/skills", json={"skills": [step], "archived": False}), 409)
    assert downstream.connection in refused["error"]["message"]
    api.make_connection(downstream.url, name=downstream.connection)
    answer(api.patch(f"/skills/{step}", json={"archived": False}))


def test_an_agent_that_is_off_is_served_nothing(page, api, agent, make_skill):
    make_skill()
    answer(api.patch(f"/agents/{agent.name}", json={"enabled": False}))
    page.goto(f"/agents/{agent.name}")
    expect(page.locator(".card-head", has_text="Served now").locator(".badge")).to_have_text("0")
    expect(page.get_by_text("This agent is off")).to_be_visible()
    assert answer(api.get(f"/agents/{agent.name}/tools"))["tools"] == []


@pytest.mark.parametrize("change", [{"archived": True}, {"enabled": False}, {"allowlist": []}])
def test_a_workflow_without_its_step_is_not_served(api, agent, workflow, step, change, wait_until):
    inner = workflow({"skill": step})
    outer, optional = workflow({"skill": inner}), workflow({"skill": step, "when": "user == 'x'"})
    mine = {inner, outer, optional}
    assert answer(api.get(f"/skills/{step}"))["workflows"] == sorted(mine)

    def served(expected):
        selected = answer(agent.post("/tools/select", json={"message": "Does something", "limit": 100}))
        return mine & agent.versions().keys() == mine & selected["versions"].keys() == expected

    wait_until(lambda: served(mine))
    answer(api.patch(f"/skills/{step}", json=change))
    wait_until(lambda: served({optional}))
    answer(api.patch(f"/skills/{step}", json={"archived": False, "enabled": True, "allowlist": [agent.name]}))
    wait_until(lambda: served(mine))
