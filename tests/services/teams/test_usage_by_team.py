import pytest

from agents_app.call_log import search
from agents_app.call_log.statistics.rollups import roll_up
from tests.harness.clients import expect


def test_a_team_sees_its_agents_and_the_use_of_its_skills_and_no_more(api, make_team, cleanup):
    seller, buyer = make_team(), make_team()
    own, guest = (cleanup.enter_context(team.api.make_agent()) for team in (seller, buyer))
    answers = {"executor": {"type": "instructions"}, "instructions": "Be kind."}
    shared = seller.api.make_skill(allowlist=[own.name, guest.name], **answers)
    private = buyer.api.make_skill(allowlist=[guest.name], **answers)
    for agent, skill in ((own, shared), (guest, shared), (guest, private), (guest, "made_up")):
        agent.call(skill)
    roll_up()

    def calls(client, kind):
        return {row[kind]: row["calls"] for row in expect(client.get("/statistics/usage"))[f"{kind}s"]}

    assert calls(seller.api, "agent") == {own.name: 1, guest.name: 1}
    assert calls(seller.api, "team") == {seller.name: 1, None: 1}
    assert (calls(buyer.api, "agent"), calls(buyer.api, "team")) == ({guest.name: 3}, {buyer.name: 3})
    assert {seller.name: 1, buyer.name: 3}.items() <= calls(api, "team").items()
    page = seller.console.get("/").text
    assert "Other teams, calling your skills" in page
    assert buyer.name not in page


@pytest.mark.parametrize("most_rare", [0, search.MAX_RARE])
def test_a_filter_by_another_teams_skill_or_agent_finds_the_calls_shared_with_it(
    make_team, cleanup, monkeypatch, most_rare
):
    monkeypatch.setattr(search, "MAX_RARE", most_rare)
    seller, buyer = make_team(), make_team()
    own, guest = (cleanup.enter_context(team.api.make_agent()) for team in (seller, buyer))
    shared, private = (team.api.make_skill(allowlist=[own.name, guest.name]) for team in (seller, buyer))
    own.call(shared)
    guest.call(private)
    between = [guest.call(shared)["call_id"] for _ in range(2)]
    for team, wanted in ((buyer, {"skill": shared}), (seller, {"agent": guest.name})):
        assert [call["call_id"] for call in expect(team.api.get("/calls", params=wanted))["results"]] == between[::-1]
