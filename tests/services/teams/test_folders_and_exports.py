"""Plan, apply and export, with several teams."""

import json

import pytest

from agents_app.models import ChangeRequest, Folder
from skills_app.files.trees import from_upload, zipped
from tests.harness.clients import Api, expect


@pytest.fixture(scope="module", autouse=True)
def no_requests_afterwards():
    yield
    ChangeRequest.objects.all().delete()


def apply(api, folder, skill, config=""):
    files = {
        "config.yaml": f"folder: {folder}\n{config}",
        f"skills/{skill}/SKILL.md": f"---\nname: {skill}\ndescription: Was applied.\n---\n",
        f"skills/{skill}/schema.json": json.dumps({"parameters": {"type": "object"}}),
    }
    return api.post(
        "/apply", files={"file": ("folder.zip", zipped({path: text.encode() for path, text in files.items()}))}
    )


def test_a_folder_cannot_reach_into_another_team(make_team, unique):
    ours, theirs = make_team(), make_team()
    skill, agent = theirs.api.make_skill(description="Is theirs."), unique("agent")
    connection = theirs.api.make_connection("https://theirs.example")
    expect(theirs.api.post("/agents", json={"name": agent}), 201)
    before = expect(theirs.api.get("/audit"))
    for name, config in (
        (skill, ""),
        (unique("skill"), f"skills: {{{skill}: {{enabled: false}}}}"),
        (unique("skill"), f"skills: {{{skill}: {{team: {ours.name}}}}}"),
        (unique("skill"), f"agents: {{{agent}: {{enabled: false}}}}"),
        (unique("skill"), f"agents: {{{unique('agent')}: {{team: {theirs.name}}}}}"),
        (unique("skill"), f"connections: {{{connection}: {{kind: http, url: 'https://ours.example'}}}}"),
        (unique("skill"), f"groups: {{orders: {{team: {theirs.name}, keywords: [ours]}}}}"),
        (unique("skill"), f"teams: {{{theirs.name}: {{require_review: true}}}}"),
    ):
        answer = apply(ours.api, unique("folder"), name, config)
        assert "Is theirs." not in answer.text and "theirs.example" not in answer.text
        assert answer.status_code < 500
        assert expect(theirs.api.get("/audit")) == before, config
    expect(apply(ours.api, unique("folder"), unique("skill")))


def test_an_approved_request_stays_within_its_authors_token(server, api, make_team, unique):
    """Without the limit, the admin's request would be taken for the other team's folder of the same name."""
    ours, theirs, folder, skill = make_team(), make_team(), unique("folder"), unique("skill")
    expect(apply(theirs.api, folder, unique("skill")))
    expect(ours.api.patch(f"/teams/{ours.name}", json={"require_review": True}))
    with Api(server.url, expect(api.post("/tokens", json={"team": ours.name}), 201)["token"]) as limited:
        asked = expect(apply(limited, folder, skill), 202)["change_request"]["id"]
    expect(ours.api.get(f"/skills/{skill}"), 404)
    expect(ours.api.post(f"/change-requests/{asked}/decision", json={"approve": True}))
    assert expect(ours.api.get(f"/skills/{skill}"))["team"] == ours.name
    assert [each.teams for each in Folder.objects.filter(name=folder).order_by("id")] == [[theirs.name], [ours.name]]


def test_a_new_team_reads_no_folder_or_request_of_a_deleted_one(api, make_team, unique):
    team, skill = make_team(), unique("skill")
    expect(apply(team.api, unique("folder"), skill))
    expect(api.patch(f"/skills/{skill}", json={"team": "default"}))
    ChangeRequest.objects.create(status="declined", teams=[team.name], effects=[], subjects=[])
    lists = ("/folders", "/change-requests")
    assert all(expect(team.api.get(path))["results"] for path in lists)
    assert api.delete(f"/teams/{team.name}").status_code == 204
    again = make_team(team.name)
    assert not any(expect(again.api.get(path))["results"] for path in lists)


def test_an_export_takes_one_team(make_team, make_person):
    ours, theirs = make_team(), make_team()
    skills, both = (
        [team.api.make_skill() for team in (ours, theirs)],
        make_person({ours.name: "editor", theirs.name: "editor"}),
    )

    def exported(response):
        text = b"".join(from_upload("export.zip", response.content).files.values()).decode()
        return [name for name in skills if name in text]

    assert exported(both.console.get("/imports/export", {"team": ""})) == skills
    assert exported(both.console.get("/imports/export", {"team": ours.name})) == skills[:1]
    assert exported(both.api.get("/export", params={"team": theirs.name})) == skills[1:]
    assert ours.console.get("/imports/export", {"team": theirs.name}).status_code == 404
