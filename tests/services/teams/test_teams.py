"""Roles in teams, sharing a skill, and moving things."""

import io
import json
import zipfile
from importlib import import_module

import pytest
from django.db import connection, transaction

from agents_app.approvals.notices import announce_waiting
from agents_app.call_log.statistics import selectors as statistics
from agents_app.call_log.statistics.rollups import roll_up
from console.server.backups.withdrawals import Withdrawals
from skills_app.accounts.actor import SYSTEM, Actor, Kind
from skills_app.accounts.teams import set_member
from skills_app.models import User
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.waiting import wait_until

TEXT = {"text": {"type": "string"}}


@pytest.fixture
def sales(make_team):
    return make_team()


@pytest.fixture
def support(make_team):
    return make_team()


@pytest.fixture
def system(sales):
    with Downstream() as service:
        service.on("*", {"shown": "for the model", "internal": "for the team"})
        service.connection = sales.api.make_connection(service.url)
        yield service


def names(response, field="name"):
    return [row[field] for row in expect(response)["results"]]


def test_a_new_thing_goes_to_the_only_team_else_the_default_one(api, sales, support, make_person, unique):
    assert expect(api.get(f"/skills/{sales.api.make_skill()}"))["team"] == sales.name
    assert expect(api.get(f"/skills/{api.make_skill()}"))["team"] == "default"
    both = make_person({sales.name: "editor", support.name: "editor"}).api
    assert "team" in expect(both.post("/agents", json={"name": unique("agent")}), 400)["error"]["fields"]
    assert expect(both.post("/agents", json={"name": unique("a"), "team": support.name}), 201)["team"] == support.name
    assert sales.api.post("/agents", json={"name": unique("agent"), "team": support.name}).status_code == 404


def test_a_role_counts_only_in_its_own_team(sales, support, make_person, unique):
    person = make_person({sales.name: "viewer", support.name: "owner"})
    skill = sales.api.make_skill(parameters=TEXT, allowlist=["*"])
    call = sales.api.make_agent().call(skill, {"text": "private"})["call_id"]
    assert expect(person.api.get(f"/calls/{call}"))["arguments"] is None
    assert names(person.api.get("/calls", params={"q": "private"}), "call_id") == []
    assert "private" not in person.api.get("/calls.csv").text + person.console.get(f"/calls/{call}").text
    assert person.api.patch(f"/skills/{skill}", json={"enabled": False}).status_code == 403
    assert person.api.put("/groups/orders", params={"team": sales.name}, json={}).status_code == 403
    assert person.api.put(f"/teams/{sales.name}/members/{person.name}", json={"role": "owner"}).status_code == 403
    assert person.api.post("/teams", json={"name": unique("team")}).status_code == 403
    assert "Save access" not in person.console.get(f"/skills/{skill}/access").text


def test_an_owner_manages_members_in_the_console(sales, make_person):
    newcomer, skill = make_person({}), sales.api.make_skill()
    assert newcomer.api.get(f"/skills/{skill}").status_code == 403
    assert sales.console.post(f"/teams/{sales.name}", {"user": newcomer.name, "role": "viewer"}).status_code == 302
    assert {"user": newcomer.name, "role": "viewer"} in expect(sales.api.get(f"/teams/{sales.name}/members"))["results"]
    assert names(newcomer.api.get("/teams")) == [sales.name]
    assert sales.api.delete(f"/teams/{sales.name}/members/{newcomer.name}").status_code == 204
    assert newcomer.api.get(f"/skills/{skill}").status_code == 403


def test_a_limit_never_adds_a_right(sales):
    person, admin = Actor(Kind.PERSON, "p", "viewer", {sales.name: "owner"}), Actor(Kind.PERSON, "a", "admin")
    assert person.limited_to(role="editor").roles == {"default": "viewer", sales.name: "editor"}
    assert person.limited_to("elsewhere", "owner").roles == {}
    assert admin.limited_to(sales.name).roles == {sales.name: "owner"}


def test_a_star_is_the_skills_own_team_and_others_are_named(sales, support):
    own, other, named = sales.api.make_agent(), support.api.make_agent(), support.api.make_agent()
    skill = sales.api.make_skill(allowlist=["*", own.name, named.name])
    assert expect(sales.api.get(f"/skills/{skill}"))["allowlist"] == ["*", named.name]
    wait_until(lambda: [list(agent.versions()) for agent in (own, other, named)] == [[skill], [], [skill]])
    assert other.call(skill)["error"]["code"] == "SKILL_UNAVAILABLE"
    assert names(sales.api.get("/calls"), "agent") == []  # The refused call is its agent's team's alone.

    expect(sales.api.patch(f"/skills/{skill}", json={"allowlist": [f"team:{support.name}", named.name]}))
    wait_until(lambda: [list(agent.versions()) for agent in (own, other, named)] == [[], [skill], [skill]])
    assert len(expect(named.get("/tools"))["tools"]) == 1
    assert sales.api.patch(f"/skills/{skill}", json={"allowlist": ["team:nobody"]}).status_code == 400


def test_a_team_sees_of_a_shared_skill_what_its_agent_sees(sales, support, system):
    agent = support.api.make_agent()
    executor = system.executor("/hidden-path")
    skill = sales.api.make_skill(executor=executor, output_fields=["shown"], allowlist=[agent.name], parameters=TEXT)
    call = agent.call(skill, {"text": "asked"})["call_id"]
    assert "for the team" in sales.api.get(f"/calls/{call}").text
    assert expect(support.api.get(f"/calls/{call}"))["result"] == {"shown": "for the model"}
    assert expect(support.api.get(f"/skills/{skill}"))["definition"]["description"]
    assert names(support.api.get("/shared-skills")) == [skill]
    assert names(support.api.get("/calls", params={"q": "asked"}), "call_id") == [call]
    assert names(support.api.get("/calls", params={"q": "for the team"}), "call_id") == []

    addresses = [f"/skills/{skill}", f"/calls/{call}", f"/agents/{agent.name}", "/skills", f"/go-to?q={skill}"]
    pages = [support.console.get(path).text for path in [*addresses, f"/playground/skill?skill={skill}"]]
    assert all(skill in page for page in pages)
    shown = "".join([*pages, *(support.api.get(path).text for path in addresses)])
    assert [word for word in ("hidden-path", system.connection, "for the team") if word in shown] == []
    assert support.api.get(f"/skills/{skill}/versions").status_code == 404
    assert support.api.patch(f"/skills/{skill}", json={"enabled": False}).status_code == 404

    roll_up()
    assert [statistics.timeline(team.owner.actor, "1h").total().ok for team in (sales, support)] == [1, 1]
    both = Actor(Kind.PERSON, "both", "", {sales.name: "viewer", support.name: "viewer"})
    assert statistics.timeline(both, "24h").total().ok == 1


def test_the_skills_team_hears_of_a_held_call_and_decides_it(sales, support, system, make_person, unique):
    for team in (sales, support):
        hook = {"name": unique("hook"), "url": system.url, "events": ["approval.waiting"]}
        expect(team.api.post("/webhooks", json=hook), 201)
    agent, approver = support.api.make_agent(), make_person({sales.name: "approver"})
    granted = {"allowlist": [agent.name], "parameters": TEXT}
    pay = sales.api.make_skill(executor=system.executor("/pay", "POST"), confirm_by="operator", **granted)
    look = sales.api.make_skill(executor=system.executor(), **granted)
    held, query = (agent.call(skill, {"text": "the amount"})["call_id"] for skill in (pay, look))
    announce_waiting()
    assert [names(team.api.get("/deliveries"), "event") for team in (sales, support)] == [["approval.waiting"], []]

    assert support.api.post(f"/calls/{held}/decision", json={"approve": True}).status_code == 403
    assert pay not in support.console.get("/approvals").text
    assert "the amount" in approver.console.get("/approvals").text
    assert expect(approver.api.get(f"/calls/{query}"))["arguments"] is None
    assert approver.api.patch(f"/skills/{pay}", json={"enabled": False}).status_code == 403
    decided = expect(approver.api.post(f"/calls/{held}/decision", json={"approve": True}))
    assert (decided["status"], decided["arguments"]) == ("ok", {"text": "the amount"})
    for team in (sales, support):
        team.api.delete(f"/webhooks/{names(team.api.get('/webhooks'))[0]}")


def test_not_even_an_admin_can_make_one_team_use_anothers_things(api, sales, support, system, unique):
    step, agent = sales.api.make_skill(executor=system.executor()), support.api.make_agent()
    model = sales.api.make_connection(system.url, "openai")
    borrowing = [
        {"executor": system.executor()},
        {"executor": {"type": "prompt", "connection": model, "model": "any", "template": "Answer."}},
        {"executor": {"type": "workflow", "steps": [{"skill": step}]}},
        {"requires": [step]},
    ]
    for fields in borrowing:
        new = {"name": unique("skill"), "description": "Borrows.", **fields}
        assert api.post("/skills", json=new | {"team": support.name}).status_code == 400
        expect(api.post("/skills", json=new | {"team": sales.name}), 201)
    assert api.patch(f"/agents/{agent.name}", json={"connection": model}).status_code == 400


def test_an_import_and_its_groups_stay_in_one_team(api, sales, support, make_person):
    theirs = sales.api.make_skill(group="orders", description="Is kept secret.")
    expect(sales.api.put("/groups/orders", json={"keywords": ["sale"]}))
    expect(support.api.put("/groups/orders", json={"keywords": ["ticket"]}))
    assert expect(sales.api.get("/groups/orders"))["keywords"] == ["sale"]

    file = {"file": ("tools.json", json.dumps([{"name": theirs, "description": "Is imported."}]))}
    report = support.api.post("/imports", files=file)
    (created,) = expect(report)["created"]
    assert created != theirs and "kept secret" not in report.text
    assert names(support.api.get("/skills")) == [created]
    assert len(names(sales.api.get(f"/skills/{theirs}/versions"), "version")) == 1
    assert expect(api.post("/imports", files=file, data={"team": support.name}))["unchanged"] == [created]

    export = make_person({sales.name: "viewer", support.name: "editor"}).api.get("/export")
    paths = " ".join(zipfile.ZipFile(io.BytesIO(export.content)).namelist()).replace("-", "_")
    assert f"{created}/" in paths and f"{theirs}/" not in paths


def test_a_skill_moves_with_its_connection_its_history_and_its_callers(api, sales, support, system):
    agent, skill = sales.api.make_agent(), sales.api.make_skill(executor=system.executor(), allowlist=["*"])
    call = agent.call(skill)["call_id"]
    assert sales.api.patch(f"/skills/{skill}", json={"team": support.name}).status_code == 404
    assert support.api.post(f"/teams/{support.name}/transfers", json={"skills": [skill]}).status_code == 404
    refused = expect(api.patch(f"/skills/{skill}", json={"team": support.name}), 409)
    assert system.connection in refused["error"]["message"]

    moved = api.post(f"/teams/{support.name}/transfers", json={"skills": [skill], "with_related": True})
    assert moved.status_code == 204
    assert expect(support.api.get(f"/skills/{skill}"))["allowlist"] == [f"team:{sales.name}"]
    assert agent.call(skill)["status"] == "ok"
    assert [team.api.get(f"/calls/{call}").status_code for team in (sales, support)] == [200, 200]
    assert sales.api.get(f"/connections/{system.connection}").status_code == 404
    made = {"connection.create", "skill.create"}
    assert [made & set(names(team.api.get("/audit"), "action")) for team in (sales, support)] == [set(), made]

    expect(api.patch(f"/agents/{agent.name}", json={"team": support.name}))
    wait_until(lambda: agent.versions() == {})
    assert sales.api.get(f"/calls/{call}").status_code == 404


def test_a_move_obeys_the_expected_revision(api, sales, support):
    address = f"/skills/{sales.api.make_skill()}"
    old, new = (expect(api.patch(address, json={"enabled": on}))["revision"] for on in (False, True))
    refused = expect(api.patch(address, json={"team": support.name, "expected_revision": old}), 409)
    assert refused["error"]["code"] == "STALE_REVISION"
    assert expect(api.patch(address, json={"team": support.name, "expected_revision": new}))["team"] == support.name


def test_an_old_version_cannot_run_on_the_connection_that_it_left_behind(api, sales, support, system):
    agent = support.api.make_agent()
    skill = sales.api.make_skill(executor=system.executor(), allowlist=[agent.name])
    expect(sales.api.post(f"/skills/{skill}/versions", json={"executor": {"type": "client"}}), 201)
    expect(sales.api.post(f"/skills/{skill}/publish", json={"version": 2}))
    expect(api.patch(f"/skills/{skill}", json={"team": support.name}))
    tried = support.api.post("/playground/calls", json={"agent": agent.name, "skill": skill, "version": 1})
    assert expect(tried)["status"] == "rejected"
    assert support.api.post(f"/skills/{skill}/publish", json={"version": 1}).status_code == 400
    assert system.requests == []


def test_a_new_team_inherits_nothing_from_a_deleted_one_of_its_name(api, sales, support, make_team):
    skill, agent = sales.api.make_skill(allowlist=[f"team:{support.name}"]), support.api.make_agent()
    expect(support.api.put("/groups/orders", json={"keywords": ["ticket"]}))
    assert api.delete(f"/teams/{support.name}").status_code == 409
    expect(api.patch(f"/agents/{agent.name}", json={"team": "default"}))
    assert support.api.delete(f"/teams/{support.name}").status_code == 403
    assert [api.delete(f"/teams/{name}").status_code for name in (support.name, "default")] == [204, 409]

    again = make_team(support.name)
    assert expect(sales.api.get(f"/skills/{skill}"))["allowlist"] == []
    assert names(again.api.get("/groups")) == []
    assert names(again.api.get("/audit"), "action") == ["member.set", "team.create"]


def test_a_move_out_of_a_reviewed_team_waits(api, sales, support, make_person):
    skill, reviewer = sales.api.make_skill(), make_person({sales.name: "owner", support.name: "owner"})
    assert expect(sales.api.patch(f"/teams/{sales.name}", json={"require_review": True}))["require_review"]
    waiting = expect(api.patch(f"/skills/{skill}", json={"team": support.name}), 202)["change_request"]["id"]
    assert support.api.get(f"/skills/{skill}").status_code == 404
    expect(reviewer.api.post(f"/change-requests/{waiting}/decision", json={"approve": True}))
    assert expect(support.api.get(f"/skills/{skill}"))["team"] == support.name


def test_a_restore_gives_back_no_role_that_was_taken_away(sales, support, make_person):
    person = make_person({sales.name: "viewer"})
    with transaction.atomic():
        withdrawals = Withdrawals.of_present_store()
        for team in (sales, support):  # As the backup has it.
            set_member(SYSTEM, team.name, person.name, "owner")
        withdrawals.apply()
        assert Actor.of(User.objects.get(username=person.name)).roles == {sales.name: "viewer"}
        transaction.set_rollback(True)


def test_figures_from_before_teams_become_the_default_teams(agent, make_skill, downstream, sales):
    agent.call(make_skill(executor=downstream.executor()))
    roll_up()
    migration = import_module("agents_app.migrations.0008_existing_rows")
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("DELETE FROM agents_app_rollup WHERE version = 0 AND skill <> ''")  # 0.2.0 had no teams' rows.
        cursor.execute(migration.GIVE_TRAFFIC_TO_THE_DEFAULT_TEAM)
        viewer, admin = (statistics.timeline(Actor(Kind.PERSON, role, role), "1h") for role in ("viewer", "admin"))
        assert viewer.total().ok == admin.total().ok > 0
        transaction.set_rollback(True)
