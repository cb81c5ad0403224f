"""Review where there are several teams."""

import pytest

from agents_app.models import Agent
from agents_app.releases.transfers import transfer
from agents_app.review.requests import submit
from skills_app.accounts.actor import Actor
from skills_app.changes.review import NeedsReview
from skills_app.models import Membership, Skill, Team
from tests.harness.clients import expect


@pytest.fixture
def sales(unique):
    team = Team.objects.create(name=unique("sales"))
    yield team.name
    for model in (Skill, Agent):
        model.objects.filter(team=team).update(team="default")
    team.delete()


@pytest.fixture
def editor_of(person):
    def make(team, role_in_default=""):
        made = person(role_in_default)
        Membership.objects.create(team_id=team, user=made.user, role="editor")
        return made

    return make


def approve(who, request_id):
    return who.api.post(f"/change-requests/{request_id}/decision", json={"approve": True})


def test_one_teams_review_neither_binds_nor_shows_to_another(api, sales, author, reviewer, editor_of, start_review):
    ours, theirs = api.make_skill(enabled=False), api.make_skill(enabled=False)
    Skill.objects.filter(name=theirs).update(team=sales)
    start_review(sales)
    sent = author.api.post("/bulk/skills", json={"skills": [ours, theirs], "enabled": True})
    asked, seller = expect(sent, 202)["change_request"]["id"], editor_of(sales)

    assert reviewer.api.get(f"/change-requests/{asked}").status_code == approve(reviewer, asked).status_code == 404
    shown = seller.api.get(f"/change-requests/{asked}").text + seller.console.get(f"/approvals/changes/{asked}").text
    assert theirs in shown and ours not in shown
    expect(approve(seller, asked))
    assert Skill.objects.filter(name__in=[ours, theirs], enabled=True).count() == 2
    expect(reviewer.api.patch(f"/skills/{ours}", json={"allowlist": ["*"]}))


@pytest.mark.parametrize("reviewing", ["the old team", "the new team", "both"])
def test_a_move_waits_for_each_team_that_reviews(reviewing, api, sales, author, reviewer, editor_of, start_review):
    name, who = api.make_skill(allowlist=["*"]), Actor.of(author.user)
    teams = {"the old team": ["default"], "the new team": [sales], "both": ["default", sales]}[reviewing]
    for team in teams:
        start_review(team)
    with pytest.raises(NeedsReview) as needed:
        transfer(who, sales, {"skills": [name]})
    asked = submit(who, needed.value)
    assert asked.teams == teams and Skill.objects.get(name=name).team_id == "default"
    if reviewing == "both":
        assert approve(reviewer, asked.id).status_code == approve(editor_of(sales), asked.id).status_code == 403
    expect(approve(editor_of(sales, "editor"), asked.id))
    assert Skill.objects.get(name=name).team_id == sales
