"""A group that is granted to an agent, with and without review."""

import json

import pytest

from agents_app.snapshot.loader import load_snapshot
from skills_app.core.calls.vocabulary import Caller
from skills_app.models import Skill
from tests.harness.clients import expect


@pytest.fixture
def group(unique):
    return unique("group")


@pytest.fixture
def add(api, group, unique):
    def make(**fields):
        skill = {"name": unique("skill"), "description": "Finds.", "group": group} | fields
        return expect(api.post("/skills", json=skill), 201)

    return make


def offered(agent):
    return {tool.name for tool in load_snapshot().offered(Caller(agent.name))} - open_to_all()


def open_to_all():
    """Other tests leave such skills in the store."""
    return set(Skill.objects.filter(allowlist__contains=["*"]).values_list("name", flat=True))


def grant(api, group, *agents):
    return api.put(f"/groups/{group}", json={"agents": [agent.name for agent in agents]})


def move(api, skill, group):
    return api.post("/bulk/group", json={"skills": [skill], "group": group})


def approve(reviewer, answer):
    request_id = expect(answer, 202)["change_request"]["id"]
    expect(reviewer.api.post(f"/change-requests/{request_id}/decision", json={"approve": True}))


def test_the_agent_gets_whichever_skills_are_in_the_group(api, agent, make_agent, group, add):
    first, outside = add()["name"], add(group="")["name"]
    expect(grant(api, group, agent))
    later = add()
    assert (later["allowlist"], later["group_agents"]) == ([], [agent.name])
    assert offered(agent) == {first, later["name"]}
    assert make_agent().call(first)["status"] == "rejected"
    assert move(api, outside, group).status_code == 204
    assert move(api, first, "").status_code == 204
    assert offered(agent) == {outside, later["name"]}
    assert agent.call(first)["status"] == "rejected"
    expect(api.post(f"/skills/{first}/rollback", json={"version": 1}))
    assert agent.call(first)["status"] == "ready"
    assert api.delete(f"/groups/{group}").status_code == 204
    assert not offered(agent)


def test_it_shows_wherever_access_does(api, agent, group, add, open_console, ranker):
    skill, console = add()["name"], open_console("editor")
    expect(grant(api, group, agent))
    listed = expect(api.get("/skills", params={"agent": agent.name}))["results"]
    assert {each["name"] for each in listed} - open_to_all() == {skill}
    assert f"Its group is granted to {agent.name}" in console.get(f"/skills/{skill}/access").text
    assert "No agent may call" not in console.get(f"/skills/{skill}").text
    assert f'href="/groups/{group}"' in console.get(f"/agents/{agent.name}/skills").text
    assert f'value="{agent.name}" checked' in console.get(f"/groups/{group}").text
    assert "group is granted to" in api.get(f"/skills/{skill}/why", params={"agent": agent.name}).text


def test_an_unknown_agent_and_revoking_one_skill_of_it_are_refused(api, agent, group, add):
    skill = add()["name"]
    assert "No agent is called" in api.put(f"/groups/{group}", json={"agents": ["nobody-at-all"]}).text
    expect(grant(api, group, agent))
    expect(api.post(f"/agents/{agent.name}/access", json={"revoke": [skill]}), 409)


def test_granting_and_joining_wait_but_revoking_does_not(api, agent, group, add, author, reviewer, start_review):
    first, outside = add()["name"], add(group="")["name"]
    start_review()
    asked = grant(author.api, group, agent)
    page = reviewer.console.get(f"/approvals/changes/{expect(asked, 202)['change_request']['id']}").text
    assert agent.name in page
    assert first in page
    assert not offered(agent)
    approve(reviewer, asked)
    joining = move(author.api, outside, group)
    assert offered(agent) == {first}
    approve(reviewer, joining)
    assert offered(agent) == {first, outside}
    add(publish=False)
    expect(grant(author.api, group))
    assert not offered(agent)


def test_a_rollback_into_a_granted_group_waits(api, agent, group, add, author, start_review):
    skill = add()["name"]
    assert move(api, skill, "").status_code == 204
    expect(grant(api, group, agent))
    start_review()
    expect(author.api.post(f"/skills/{skill}/rollback", json={"version": 1}), 202)
    assert not offered(agent)


def test_a_new_agent_waits_if_it_would_be_served_skills(api, add, author, reviewer, start_review, unique):
    skill, name = add(allowlist=["*"])["name"], unique("agent")
    start_review()
    asked = author.api.post("/agents", json={"name": name})
    expect(api.get(f"/agents/{name}"), 404)
    approve(reviewer, asked)
    expect(api.get(f"/agents/{name}"))
    expect(author.api.post("/agents", json={"name": unique("agent"), "enabled": False}), 201)
    expect(api.patch(f"/skills/{skill}", json={"archived": True}))


def test_the_groups_page_grants_and_revokes(agent, group, add, open_console):
    skill, console = add()["name"], open_console("editor")
    assert console.post(f"/groups/{group}", {"agents": [agent.name]}).status_code == 302
    assert offered(agent) == {skill}
    unticked = {"drawn_from": json.dumps({"agents": [agent.name]})}
    assert console.post(f"/groups/{group}", unticked).status_code == 302
    assert not offered(agent)
