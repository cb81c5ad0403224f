"""Skills and their versions."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

from django.urls import path
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.releases import creating, skill_settings
from agents_app.releases.dependents import Dependents
from agents_app.releases.selectors import release_warnings
from agents_app.releases.skill_settings import SkillSettings
from console.api import skill_shapes as shapes
from console.api.base import PageQuery, body, describe, paged, query, take_fields, without_defaults
from console.api.skill_shapes import Revision, show_skill, show_version
from console.api.team_field import InTeam, move_if_asked
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.definition.fields import Definition
from skills_app.core.values.typed_input import Strict
from skills_app.skills.drafts import Remarks
from skills_app.skills.editing import create_version
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import get_skill, get_version, list_versions, skills_with_versions
from skills_app.skills.sharing import shared_skill

if TYPE_CHECKING:
    from skills_app.models import Skill


class SkillQuery(PageQuery):
    q: str = Field("", description="Words to find in the name, title, description, group or tags.")
    group: str = ""
    agent: str = Field("", description="Only the skills that this agent is allowed.")
    executor: str = ""
    connection: str = ""
    team: str = ""
    state: Literal["", "on", "off", "rollout", "archived"] = Field("", description="By default, all but the archived.")


class Launch(Remarks, InTeam):
    allowlist: list[str] = []
    enabled: bool = True
    publish: bool = Field(True, description="With false, nobody is served the skill until it is released.")
    files_of: str = Field("", description="When cloning: the skill whose bundled files this one shares.")


class VersionOptions(Remarks, Revision):
    base: int | None = Field(None, description="The version to start from, if not the live one.")


class SkillChange(SkillSettings, Revision, InTeam):
    pass


class SkillInUse(shapes.Skill):
    workflows: list[str] = Field(description="The workflows that lose a step while this skill is off or archived.")


class Names(Strict):
    skills: list[str] = Field(min_length=1, max_length=10_000)


NewSkill = without_defaults("NewSkill", Definition, base=Launch, required=("name", "description"))
NewVersion = without_defaults("NewVersion", Definition, base=VersionOptions, without=("name",))
BulkChange = without_defaults("BulkChange", SkillSettings, base=Names)


@about(Thing.SKILL, write=Verb.CHANGE)
@describe("GET", "List skills", query=SkillQuery, answer=shapes.Skill, many=True)
@describe("POST", "Create a skill", body=NewSkill, answer=SkillInUse, status=201, details="The answer adds `warnings`.")
@api_view(["GET", "POST"])
def skills(request: Request) -> Response:
    if request.method == "POST":
        data = body(request)
        launch = take_fields(data, Launch)
        created = creating.create_skill(actor(request), data, **launch.model_dump())
        return Response(
            _in_use(request, created) | {"warnings": release_warnings(actor(request), created.current)}, status=201
        )
    filters = query(request, SkillQuery)
    found = skills_with_versions(actor(request), SkillFilter(**filters.model_dump(exclude={"limit", "after"})))
    return paged(request, found, show_skill, filters, order="name")


@about(Thing.SKILL, write=Verb.CHANGE)
@describe(
    "GET", "Get a skill", answer=SkillInUse, details="A skill that another team shares with yours is a `SharedSkill`."
)
@describe("PATCH", "Switch, grant, restore or move a skill", body=SkillChange, answer=SkillInUse)
@describe(
    "DELETE",
    "Archive a skill",
    answer=SkillInUse,
    details='Its versions and calls stay. `PATCH` with `{"archived": false}` restores it. '
    "A JSON body may hold `expected_revision`.",
)
@api_view(["GET", "PATCH", "DELETE"])
def skill(request: Request, name: str) -> Response:
    if request.method == "PATCH":
        changes = body(request)
        revision = take_fields(changes, Revision).expected_revision
        if not move_if_asked(actor(request), changes, "skills", get_skill(actor(request), name), revision):
            skill_settings.update_skill(actor(request), name, changes, revision)
    elif request.method == "DELETE":
        skill_settings.update_skill(
            actor(request), name, {"archived": True}, Revision.parse(body(request)).expected_revision
        )
    elif shared := shared_skill(actor(request), name):
        return Response(asdict(shared))
    return Response(_in_use(request, get_skill(actor(request), name)))


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Change many skills", body=BulkChange, status=204, details="All of them change, or none.")
@api_view(["POST"])
def bulk_skills(request: Request) -> Response:
    changes = body(request)
    names = take_fields(changes, Names).skills
    skill_settings.update_skills(actor(request), names, changes)
    return Response(status=204)


@about(Thing.SKILL, write=Verb.CHANGE)
@describe("GET", "List a skill's versions", query=PageQuery, answer=shapes.Version, many=True)
@describe(
    "POST",
    "Create a version",
    body=NewVersion,
    answer=shapes.Version,
    status=201,
    details="Send the fields that differ from the live version; null restores a default. "
    "The version is not served until it is rolled out or published. The answer adds `warnings` and `revision`.",
)
@api_view(["GET", "POST"])
def versions(request: Request, name: str) -> Response:
    if request.method == "POST":
        changes = body(request)
        options = take_fields(changes, VersionOptions).model_dump()
        created = create_version(actor(request), name, changes, **options)
        extras = {"warnings": release_warnings(actor(request), created), "revision": created.skill.revision}
        return Response(show_version(created, created.skill) | extras, status=201)
    found = get_skill(actor(request), name)
    page = query(request, PageQuery)
    return paged(
        request, list_versions(actor(request), found), lambda row: show_version(row, found), page, order="-number"
    )


@about(Thing.SKILL)
@describe("GET", "Get a version", answer=shapes.Version, details="The answer adds `warnings` about releasing it.")
@api_view(["GET"])
def version(request: Request, name: str, number: int) -> Response:
    found = get_skill(actor(request), name)
    row = get_version(actor(request), found, number)
    return Response(show_version(row, found) | {"warnings": release_warnings(actor(request), row)})


def _in_use(request: Request, found: Skill) -> dict[str, Any]:
    return show_skill(found) | {"workflows": Dependents(actor(request)).of([found.name])}


urlpatterns = [
    path("skills", skills),
    path("skills/<name>", skill),
    path("skills/<name>/versions", versions),
    path("skills/<name>/versions/<int:number>", version),
    path("bulk/skills", bulk_skills),
]
