"""A team, a connection and a person can be deleted. Whoever takes the name next gets nothing of theirs."""

import pytest
from django.test import override_settings

from agents_app.call_log.statistics.rollups import roll_up
from agents_app.call_log.statistics.selectors import timeline
from agents_app.evaluations import trials
from agents_app.models import Call, ChangeRequest, Evaluation, Import, Origin
from agents_app.sync import jobs
from agents_app.sync.folder.selectors import mark_of
from agents_app.sync.items import Options
from agents_app.sync.selectors import watched_tools
from agents_app.sync.upstream import UPSTREAM_CHECK
from skills_app.files.trees import zipped
from skills_app.models import Connection, Skill, Version
from tests.harness.clients import expect

ANSWERS = {"executor": {"type": "instructions"}, "instructions": "Be kind."}


def traffic(team):
    return [timeline(team.owner.actor, period).total().calls for period in ("1h", "7d")]


def apply(api, config):
    expect(api.post("/apply", files={"file": ("folder.zip", zipped({"config.yaml": config.encode()}))}))


def test_a_new_team_gets_no_figures_of_the_deleted_one_and_other_teams_keep_theirs(api, make_team, cleanup, unique):
    name, buyer = unique("team"), make_team()
    guest = cleanup.enter_context(buyer.api.make_agent())
    for _ in range(2):  # The second team's figures are added to the first one's.
        seller = make_team(name)
        assert expect(seller.api.get("/statistics/usage"))["agents"] == []
        assert traffic(seller) == [0, 0]
        skill = seller.api.make_skill(allowlist=[guest.name], **ANSWERS)
        call_id = guest.call(skill)["call_id"]
        roll_up()
        expect(api.patch(f"/skills/{skill}", json={"team": "default"}))
        assert api.delete(f"/teams/{name}").status_code == 204

    assert traffic(buyer) == [2, 2]
    again = make_team(name)
    Call.objects.filter(id=call_id).update(status="failed")  # As a late answer does. The call is counted anew.
    roll_up()
    assert expect(again.api.get("/statistics/usage?period=30d"))["agents"] == []
    assert timeline(again.owner.actor, "1h").total().failed == 0
    [used] = expect(buyer.api.get("/statistics/usage"))["agents"]
    assert (used["ok"], used["failed"]) == (1, 1)


def test_a_new_team_is_not_shown_the_deleted_ones_folder(api, make_team, unique):
    old = make_team()
    apply(old.api, f"folder: {unique('folder')}\ngroups: {{orders: {{keywords: [merger]}}}}")
    assert mark_of(old.owner.actor, "group", f"{old.name}/orders")
    assert api.delete(f"/teams/{old.name}").status_code == 204

    again = make_team(old.name)
    expect(again.api.put("/groups/orders", json={"keywords": ["ticket"]}))
    assert mark_of(again.owner.actor, "group", f"{old.name}/orders") is None


def test_a_new_team_is_not_shown_the_deleted_ones_part_of_a_change_request(api, make_team, make_person):
    old, other = make_team(), make_team()
    expect(other.api.patch(f"/teams/{other.name}", json={"require_review": True}))
    skills = [team.api.make_skill(enabled=False, publish=False) for team in (old, other)]
    expect(api.post("/bulk/skills", json={"skills": skills, "enabled": True}), 202)
    request = ChangeRequest.objects.get(teams=[other.name], status="waiting")
    expect(api.delete(f"/change-requests/{request.id}"))
    expect(api.patch(f"/skills/{skills[0]}", json={"team": "default"}))
    assert api.delete(f"/teams/{old.name}").status_code == 204

    make_team(old.name)
    shown = make_person({old.name: "owner", other.name: "viewer"}).api.get(f"/change-requests/{request.id}").text
    assert [skill in shown for skill in skills] == [False, True]
    request.delete()


def test_a_new_connection_is_not_shown_the_deleted_ones_folder(make_team, unique):
    ours, theirs, name = make_team(), make_team(), unique("connection")
    apply(theirs.api, f"folder: {unique('folder')}\nconnections: {{{name}: {{url: 'https://theirs.example'}}}}")
    for team, is_managed in ((theirs, True), (ours, False)):
        assert theirs.api.delete(f"/connections/{name}").status_code == 204
        team.api.make_connection("https://new.example", name=name)
        assert bool(mark_of(team.owner.actor, "connection", name)) is is_managed


def test_a_connection_that_moves_leaves_behind_the_history_of_an_earlier_one(api, make_team):
    ours, theirs = make_team(), make_team()
    name = theirs.api.make_connection("https://earlier.example")
    assert theirs.api.delete(f"/connections/{name}").status_code == 204
    theirs.api.make_connection("https://later.example", name=name)
    expect(api.patch(f"/connections/{name}", json={"team": ours.name}))
    history = ours.api.get("/audit").text
    assert ("later.example" in history, "earlier.example" in history) == (True, False)


def test_another_teams_skill_that_once_used_the_name_has_nothing_to_do_with_a_connection(make_team):
    ours, theirs = make_team(), make_team()
    name, skill = ours.api.make_connection("https://ours.example", "mcp"), theirs.api.make_skill()
    version = Version.objects.get(skill__name=skill)
    Version.objects.filter(id=version.id).update(connections=[name])
    Origin.objects.create(skill=version.skill, version=version, connection=name, original="tool", digests={})
    assert watched_tools(UPSTREAM_CHECK, Connection.objects.get(name=name)) == {}
    assert ours.api.delete(f"/connections/{name}").status_code == 204


@pytest.mark.usefixtures("ranker")
def test_a_running_evaluation_sends_nothing_to_another_teams_connection(make_team, downstream, cleanup):
    ours, theirs = make_team(), make_team()
    agent, name = cleanup.enter_context(ours.api.make_agent()), ours.api.make_connection(downstream.url, "openai")
    skill = ours.api.make_skill(allowlist=[agent.name])
    expect(ours.api.post("/test-cases", json={"message": "Where is my order?", "skill": skill}), 201)
    started = expect(ours.api.post(f"/skills/{skill}/evaluations", json={"connection": name, "model": "m"}), 202)
    assert ours.api.delete(f"/connections/{name}").status_code == 204
    theirs.api.make_connection(downstream.url, "openai", name=name)

    assert trials.run_next(started["id"])
    assert downstream.requests == []
    assert Evaluation.objects.get(id=started["id"]).trials.get().outcome == "error"


def test_only_an_admin_makes_the_connection_that_gets_every_teams_messages(api, make_team, unique):
    settings = {"name": unique("connection"), "kind": "openai", "url": "https://ours.example"}
    with override_settings(EMBEDDINGS=f"connection:{settings['name']}/model"):
        expect(make_team().api.post("/connections", json=settings), 403)
        expect(api.post("/connections", json=settings), 201)
    assert api.delete(f"/connections/{settings['name']}").status_code == 204


def test_a_waiting_import_does_not_run_as_a_new_person_of_the_same_name(api, make_person, unique):
    person, skill = make_person({"default": "editor"}), unique("skill")
    content = f"---\nname: {skill}\ndescription: Was imported.\n---\nBe kind.".encode()
    job = jobs.enqueue(person.actor, "SKILL.md", content, Options())
    assert api.delete(f"/users/{person.name}").status_code == 204
    expect(api.post("/users", json={"name": person.name, "role": "editor"}), 201)

    jobs.run(job.id)
    assert Import.objects.get(id=job.id).status == Import.FAILED
    assert not Skill.objects.filter(name=skill).exists()


def test_decisions_about_a_temporary_skill_stay_with_its_agents_team(make_team, cleanup, unique):
    ours, theirs, name = make_team(), make_team(), unique("skill")
    agent = cleanup.enter_context(ours.api.make_agent())
    expect(agent.post("/conversations/c/skills", json={"name": name, "description": "Pays.", "kind": "action"}), 201)
    call_id = agent.call(name, conversation="c")["call_id"]
    expect(ours.api.post(f"/calls/{call_id}/decision", json={"approve": True}))
    Call.objects.filter(id=call_id).update(status="unknown", deadline=None)
    expect(ours.api.post(f"/calls/{call_id}/outcome", json={"happened": True}))
    theirs.api.make_skill(name=name, **ANSWERS)

    def decisions(team):
        return [each["action"] for each in expect(team.api.get("/audit"))["results"] if each["target"] == call_id]

    assert (decisions(ours), decisions(theirs)) == (["call.settle", "call.approve"], [])
