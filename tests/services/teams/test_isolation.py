"""The owner of one team visits every address, and neither sees nor changes anything of another team's."""

import pytest
from django.db.models import Q

from skills_app.accounts import ownership
from tests.harness.clients import expect
from tests.services.teams import marked, walk

OWN = "outsiders"


@pytest.fixture(scope="module")
def outsider(in_process, make_team):
    made_up = marked.seed(in_process.api, make_team(marked.NAME))
    team = make_team(OWN)
    team.owner.agent = team.api.make_agent(OWN)
    team.api.make_connection("https://own.example", name=OWN)
    team.api.make_skill(name=OWN, allowlist=["*"], group=OWN)
    expect(team.api.post(f"/skills/{OWN}/versions", json={"description": "A second version."}), 201)
    expect(team.api.post("/webhooks", json={"name": OWN, "url": "https://own.example", "events": []}), 201)
    yield team.owner
    team.owner.agent.close()
    for row in reversed(made_up):
        type(row).objects.filter(pk=row.pk).delete()


@pytest.fixture(scope="module")
def document(in_process):
    return expect(in_process.api.get("/openapi.json"))


def test_every_table_has_a_marked_row(outsider):
    assert marked.unmarked_tables() == []


def test_no_address_shows_or_changes_another_teams_data(outsider, document, ranker):
    walked = list(walk.requests(document, OWN))
    assert len({request.path for request in walked}) >= len(set(walk.routes()))
    assert not (found := walk.faults(outsider, OWN, walked)), "\n".join(found)


def test_nor_does_any_address_that_the_teams_agent_can_reach(outsider, document, ranker):
    walked = list(walk.agent_requests(document))
    assert f"/runtime/v1/calls/{marked.UUID}/confirm" in {request.path for request in walked}
    assert not (found := walk.faults(outsider, OWN, walked)), "\n".join(found)


def test_a_role_in_one_team_changes_nothing_in_a_team_that_the_person_only_views(outsider, make_person, document):
    viewer = make_person({OWN: "owner", marked.NAME: "viewer"})
    writes = [request for request in walk.requests(document, OWN) if request.method != "GET"]
    # A viewer may limit a token of their own to the team.
    writes = [request for request in writes if request.path not in ("/tokens", "/api/v1/tokens")]
    found = [fault for fault in walk.faults(viewer, OWN, writes) if fault.startswith(("write", "crash"))]
    assert not found, "\n".join(found)


def test_the_walk_finds_a_policy_that_ignores_teams(outsider, document, monkeypatch):
    monkeypatch.setattr(ownership, "belonging_to", lambda teams, model: Q())
    monkeypatch.setattr(ownership, "readers_of", lambda row: {OWN})
    monkeypatch.setattr(ownership, "team_of", lambda row: OWN)
    only = r"^/(calls.csv|audit|skills/<name>|api/v1/agents/<name>|api/v1/test-cases/<[^>]+>)$"
    found = "\n".join(walk.faults(outsider, OWN, walk.requests(document, OWN, only)))
    for path in ("/calls.csv", "/audit", f"/skills/{marked.NAME}", f"/api/v1/test-cases/{marked.ID}"):
        assert f"leak: Request(method='GET', path='{path}'" in found
    assert "write: Agent" in found and "write: TestCase" in found
