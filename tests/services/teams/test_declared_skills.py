"""What the Python client's `register_skill` does in a store with teams, granted groups and review."""

import pytest

from agent_skills_client import Client
from tests.harness.clients import expect


@pytest.fixture
def team(make_team):
    return make_team()


@pytest.fixture
def agent(team):
    with team.api.make_agent() as made:
        yield made


@pytest.fixture
def register(server, team, agent):
    def declare(name, description="Declared in code.", agent=agent, **fields):
        client = Client(server.url, agent.key, token=team.api.token)
        client.http = agent
        client.register_skill(name, description, {"type": "object"}, print, **fields)

    return declare


def live_version(team, name):
    return expect(team.api.get(f"/skills/{name}"))["live_version"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_another_teams_skill_is_left_alone(make_team, agent, register, caplog, is_shared):
    other = make_team()
    name = other.api.make_skill(allowlist=[agent.name] if is_shared else [])
    register(name)
    assert f"{name} already exists, and belongs to another team" in caplog.text
    assert live_version(other, name) == 1


def test_a_skill_that_is_granted_through_its_group_is_updated(team, agent, register):
    name = team.api.make_skill(group="local")
    expect(team.api.put("/groups/local", json={"agents": [agent.name]}))
    register(name, group="local")
    assert live_version(team, name) == 2


@pytest.mark.parametrize("enabled", [True, False])
def test_a_skill_that_is_granted_to_the_agents_whole_team_is_updated(team, register, enabled):
    for entry in ("*", f"team:{team.name}"):
        name = team.api.make_skill(allowlist=[entry])
        expect(team.api.patch(f"/skills/{name}", json={"enabled": enabled}))
        register(name)
        assert live_version(team, name) == 2


def test_another_teams_agent_is_granted_by_its_own_teams_entry_and_not_by_a_star(make_team, team, register):
    other = make_team()
    shared, private = (team.api.make_skill(allowlist=[entry]) for entry in (f"team:{other.name}", "*"))
    with other.api.make_agent() as outsider:
        outsider.call("no_such_skill")  # After a call, the list has every change.
        register(shared, agent=outsider)
        register(private, agent=outsider)
    assert (live_version(team, shared), live_version(team, private)) == (2, 1)


def test_a_declaration_that_waits_for_review_says_so(team, register, unique, caplog):
    register(old := unique("skill"))
    expect(team.api.patch(f"/teams/{team.name}", json={"require_review": True}))
    register(old, "Changed in code.")
    register(new := unique("skill"))
    assert f"{old} waits for review: http" in caplog.text and f"{new} waits for review: http" in caplog.text
    assert live_version(team, old) == 1
    for request in expect(team.api.get("/change-requests"))["results"]:
        expect(team.api.delete(f"/change-requests/{request['id']}"))
