"""Tokens, access to groups and revealing, with several teams."""

from tests.harness.clients import Agent, Api, expect


def test_a_token_is_limited_to_a_team_and_goes_with_it(server, api, make_team, make_skill):
    team, skill = make_team(), make_skill()
    expect(team.api.post("/tokens", json={"team": "default"}), 404)
    with Api(server.url, expect(api.post("/tokens", json={"team": team.name}), 201)["token"]) as limited:
        expect(limited.get(f"/skills/{skill}"), 404)
        expect(limited.get("/users"), 403)
        assert [each["name"] for each in expect(limited.get("/teams"))["results"]] == [team.name]
        assert api.delete(f"/teams/{team.name}").status_code == 204
        expect(limited.get("/teams"), 401)


def test_only_its_team_grants_a_group_and_reveals_its_calls(server, api, make_team, unique):
    ours, theirs = make_team(), make_team()
    group, name, skill = unique("group"), unique("agent"), unique("skill")
    key = expect(theirs.api.post("/agents", json={"name": name}), 201)["key"]
    expect(
        ours.api.post("/skills", json={"name": skill, "description": "Pays.", "kind": "action", "group": group}), 201
    )
    with Agent(server.url, name, key) as agent:
        expect(theirs.api.put(f"/groups/{group}", params={"team": ours.name}, json={"agents": [name]}), 404)
        expect(theirs.api.put(f"/groups/{group}", json={"agents": [name]}))  # A group of their own, of the same name.
        assert agent.call(skill)["status"] == "rejected"
        expect(ours.api.put(f"/groups/{group}", json={"agents": [name]}))
        assert [each["name"] for each in expect(theirs.api.get("/shared-skills"))["results"]] == [skill]
        held = agent.call(skill)["call_id"]
        expect(theirs.api.post(f"/calls/{held}/reveal"), 403)
        told = ["belongs to another team" in team.console.get(f"/calls/{held}").text for team in (ours, theirs)]
        assert told == [False, True]
        expect(ours.api.post(f"/calls/{held}/reveal"))
        assert api.post(f"/teams/{make_team().name}/transfers", json={"skills": [skill]}).status_code == 204
        assert agent.call(skill)["status"] == "awaiting_confirmation"


def test_under_review_a_new_agent_that_gets_no_skill_does_not_wait(make_team, unique):
    team = make_team()
    expect(team.api.patch(f"/teams/{team.name}", json={"require_review": True}))
    expect(team.api.post("/agents", json={"name": unique("agent"), "rate_limit": 5}), 201)


def test_the_size_of_the_log_is_for_those_who_read_every_team(api, make_team):
    team = make_team()
    assert expect(team.api.get("/retention")).keys() == {"days", "oldest_call"}
    assert "Size of the log" not in team.console.get("/retention").text
    assert expect(api.get("/retention"))["bytes"] > 0


def test_a_team_is_not_deleted_while_it_decides_who_signs_in(api, make_team, unique):
    team, agent = make_team(), unique("agent")
    expect(api.post("/agents", json={"name": agent, "sign_in_teams": [team.name]}), 201)
    assert agent in expect(api.delete(f"/teams/{team.name}"), 409)["error"]["message"]
    expect(api.patch(f"/agents/{agent}", json={"sign_in_teams": []}))
    assert api.delete(f"/teams/{team.name}").status_code == 204
