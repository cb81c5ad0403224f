"""Change sets, what a write makes workers reload, and the rights that these services check themselves."""

import json
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from agents_app.agents.registry import ChangeAgent, CreateAgent
from agents_app.releases import creating, regrouping, skill_settings
from agents_app.releases.creating import CreateSkill
from agents_app.releases.publishing import Publish, RollBack
from agents_app.releases.regrouping import MoveToGroup
from agents_app.releases.rollouts import EndRollout, RolloutPlan, SetRollout
from agents_app.releases.skill_settings import ChangeSettings, Grant, Revoke
from agents_app.snapshot.loader import load_snapshot
from agents_app.sync import Options, export_store, jobs, listed_tools, run_import, selectors, upstream
from skills_app.accounts.actor import COMMAND_LINE, Actor, Kind
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.selectors import audit_records, get_audit_record
from skills_app.changes.transaction import Scope, Stale, change
from skills_app.connections.editing import ChangeConnection, CreateConnection
from skills_app.connections.lookup import get_connection
from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Forbidden, Invalid, Refusal, Unauthorized
from skills_app.files.trees import from_upload
from skills_app.models import Skill
from skills_app.models.groups import Group
from skills_app.skills import listing
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft
from skills_app.skills.groups import DeleteGroup, SaveGroup
from skills_app.skills.lookup import skill_named
from skills_app.skills.search import SkillFilter
from skills_app.skills.version_writes import AddVersion

EDITOR, VIEWER = (Actor(Kind.PERSON, role, role) for role in ("editor", "viewer"))
NOBODY = Actor(Kind.NOBODY, "")


def draft(name, description="Finds.", files=None, **fields):
    return Draft(parse_definition({"name": name, "description": description, **fields}), files=files)


def actions(name):
    return [record.action for record in audit_records(EDITOR, {"skill": name})][::-1]


@pytest.fixture
def name(api):
    return api.make_skill(allowlist=[])


def test_a_stored_change_set_shows_its_diff_and_applies_in_order(name, agent, unique):
    new, files = unique("skill"), Files({"a.bin": b"\0\xff", "notes.md": "退款".encode()})
    original = ChangeSet(
        writes=[
            CreateSkill.of(draft(new, files=files, executor={"type": "instructions"}, instructions="Read.")),
            AddVersion.of(draft(name, "Finds \0 more.")),
            Publish(skill=name, version=2),
            MoveToGroup(skill=name, group="orders"),
            Revoke(skill=name, agent=agent.name),
            Grant(skill=name, agent=agent.name),
            ChangeSettings(skill=name, changes={"enabled": False}),
        ],
        expected={name: skill_named(name).revision},
    )
    stored = ChangeSet.parse(json.loads(json.dumps(original.data())))
    assert stored == original

    shown = {
        write.kind: {each.field: (each.before, each.after) for each in fields} for write, fields in stored.diff(VIEWER)
    }
    assert shown.pop("create_skill")["file notes.md"] == (None, "退款")
    assert shown.pop("add_version")["description"][1] == "Finds \0 more."
    assert shown == {
        "publish": {"live_version": (1, 2)},
        "move_to_group": {"group": (None, "orders")},
        "grant": {"allowlist": ([], [agent.name])},
        "change_settings": {"enabled": (True, False)},
    }

    stored.apply(EDITOR)
    skill = skill_named(name)
    assert (skill.enabled, skill.allowlist, skill.live.number, skill.live.group) == (False, [agent.name], 3, "orders")
    assert skill.live.definition.description == "Finds \0 more."
    assert skill_named(new).live.bundle.contents() == files.contents


def test_every_other_kind_is_stored_shown_and_applied_and_no_secret_shows(unique):
    skill, agent, erp, group = (unique(word) for word in ("skill", "agent", "erp", "group"))
    headers = {"Authorization": "Bearer first-secret"}
    original = ChangeSet(
        writes=[
            CreateConnection(name=erp, settings={"url": "https://erp.example.com", "headers": headers}),
            ChangeConnection(name=erp, changes={"headers": {"Authorization": "Bearer second-secret"}}),
            CreateAgent(name=agent),
            ChangeAgent(name=agent, changes={"rate_limit": 5}),
            SaveGroup(name=group, changes={"keywords": ["refund"]}),
            DeleteGroup(name=group),
            CreateSkill.of(draft(skill), allowlist=[agent]),
            AddVersion.of(draft(skill, "Finds more.")),
            SetRollout(skill=skill, plan=RolloutPlan(version=2, percent=5)),
            EndRollout(skill=skill),
            Publish(skill=skill, version=2),
            RollBack(skill=skill, version=1),
        ]
    ).pinned(COMMAND_LINE)
    text = json.dumps(original.data())
    stored = ChangeSet.parse(json.loads(text))
    assert stored == original

    shown = {}
    with transaction.atomic():
        for write in stored.writes:  # Each is compared with what the writes before it have made.
            [(_, shown[write.kind])] = ChangeSet.of(write).diff(COMMAND_LINE)
            ChangeSet.of(write).apply(COMMAND_LINE)
        transaction.set_rollback(True)
    assert list(shown) == [write.kind for write in stored.writes] and not Skill.objects.filter(name=skill).exists()
    assert shown["change_connection"] == [("headers.Authorization", "••••••", "•••••• (new)")]
    assert shown["roll_back"] == [("live_version", 2, 1)]
    assert "-secret" not in f"{text} {shown} {stored.diff(COMMAND_LINE)}"

    stored.apply(COMMAND_LINE)
    assert get_connection(erp).unsealed().headers == {"Authorization": "Bearer second-secret"}
    with pytest.raises(Stale):
        stored.apply(COMMAND_LINE)


def test_an_unknown_kind_of_write_is_refused():
    with pytest.raises(Invalid, match="must be one of"):
        ChangeSet.parse({"writes": [{"kind": "delete_everything", "skill": "a"}]})


def test_a_change_set_goes_stale_and_so_applies_only_once(name):
    change_set = ChangeSet(writes=[AddVersion.of(draft(name))], expected={name: skill_named(name).revision})
    change_set.apply(EDITOR)
    with pytest.raises(Stale):
        change_set.apply(EDITOR)
    assert skill_named(name).versions.count() == 2


def test_a_write_that_the_gate_refuses_undoes_all_or_only_its_own_skill(api, name):
    gated = api.make_skill()
    skill_settings.update_skill(EDITOR, gated, {"require_evaluation": True})
    writes = [AddVersion.of(draft(each)) for each in (gated, name)]
    change_set = ChangeSet(writes=writes + [Publish(skill=each, version=2) for each in (name, gated)])
    with pytest.raises(Refusal, match="has not passed an evaluation"):
        change_set.apply(EDITOR)
    assert actions(name) == ["skill.create"] and skill_named(name).versions.count() == 1

    with change(EDITOR, Scope.SKILLS) as edit:
        refusals = change_set.apply_where_possible(edit)
    assert {each: refusal.code for each, refusal in refusals.items()} == {gated: "EVALUATION_REQUIRED"}
    assert actions(name) == ["skill.create", "version.create", "skill.publish"]
    assert actions(gated) == ["skill.create", "skill.update"] and skill_named(gated).versions.count() == 1


def test_code_in_a_change_set_is_refused_unless_the_command_line_applies_it(unique):
    name, code = unique("skill"), Files({"executor.py": b"def run(params): return 1"}, is_code=True)
    change_set = ChangeSet(writes=[CreateSkill.of(draft(name, files=code, executor={"type": "python"}))])
    with pytest.raises(Forbidden):
        change_set.apply(Actor(Kind.PERSON, "admin", "admin"))
    assert not Skill.objects.filter(name=name).exists()
    change_set.apply(COMMAND_LINE)
    assert skill_named(name).live.bundle.is_code


def test_workers_reload_what_a_write_may_have_changed_whatever_it_audits(name, unique):
    before, group = load_snapshot(), unique("group")
    with change(EDITOR):
        Group.objects.create(name=group, keywords=["refund"])
    after = load_snapshot(before)
    assert after.keywords_for("")[group] == ("refund",)

    skill_settings.update_skill(EDITOR, name, {"enabled": False})
    last = load_snapshot(after)
    assert last.groups is after.groups and not last.skills[name].enabled


@pytest.mark.parametrize(
    "attempt",
    [
        lambda name, agent: creating.create_skill(VIEWER, {"name": f"{name}_2", "description": "Finds."}),
        lambda name, agent: skill_settings.update_skill(VIEWER, name, {"enabled": False}),
        lambda name, agent: skill_settings.update_skills(VIEWER, [name], {"enabled": False}),
        lambda name, agent: skill_settings.set_access(VIEWER, agent, grant=[name]),
        lambda name, agent: regrouping.move_skills(VIEWER, [name], "orders"),
        lambda name, agent: run_import(VIEWER, from_upload("a.json", b"[]"), Options(), dry_run=True),
        lambda name, agent: jobs.enqueue(VIEWER, "a.json", b"[]", Options()),
        lambda name, agent: listed_tools(VIEWER, "github"),
        lambda name, agent: export_store(VIEWER),
        lambda name, agent: selectors.get_import(VIEWER, uuid4()),
        lambda name, agent: selectors.recent_imports(VIEWER, 1),
        lambda name, agent: upstream.check(VIEWER, "github"),
        lambda name, agent: upstream.dismiss(VIEWER, name),
    ],
)
def test_a_viewer_is_refused(name, agent, attempt):
    with pytest.raises(Forbidden):
        attempt(name, agent.name)


@pytest.mark.parametrize(
    "read",
    [
        lambda: audit_records(NOBODY, {}),
        lambda: get_audit_record(NOBODY, 1),
        lambda: selectors.upstream_changes(NOBODY),
        lambda: selectors.upstream_servers(NOBODY),
        lambda: listing.find_names(NOBODY, SkillFilter()),
        lambda: listing.listed_skills(NOBODY, []),
    ],
)
def test_a_visitor_reads_nothing(read):
    with pytest.raises(Unauthorized):
        read()


def test_saving_publishing_and_moving_many_skills_take_no_more_queries_than_two(unique):
    def queries_for(count):
        names = [unique("skill") for _ in range(count)]
        ChangeSet(writes=[CreateSkill.of(draft(name)) for name in names]).apply(EDITOR)
        writes = [AddVersion.of(draft(name, f"Finds {name}.")) for name in names]
        writes += [Publish(skill=name, version=2) for name in names]
        writes += [MoveToGroup(skill=name, group="orders") for name in names]
        with CaptureQueriesContext(connection) as queries:
            ChangeSet(writes=writes).apply(EDITOR)
        for skill in map(skill_named, names):
            assert (skill.live.number, skill.live.description, skill.live.group) == (3, f"Finds {skill}.", "orders")
            assert (skill.revision, skill.watch.earlier.number) == (5, 2)
            assert skill.versions.filter(retired_at=None).get() == skill.live
            assert actions(skill.name) == ["skill.create", *["version.create", "skill.publish"] * 2]
        return len(queries)

    assert queries_for(12) == queries_for(2)


@pytest.mark.parametrize("order", [1, -1])
def test_a_workflow_that_is_published_with_its_step_is_checked_against_the_new_step(order, unique):
    step, flow = unique("step"), unique("flow")
    runs_step = {"executor": {"type": "workflow", "steps": [{"skill": step}]}}
    reads = {"executor": {"type": "instructions"}, "instructions": "Read."}
    writes = [CreateSkill.of(draft(step, **reads)), CreateSkill.of(draft(flow, **runs_step))]
    writes += [AddVersion.of(draft(flow, "Finds more.", **runs_step))]
    ChangeSet(writes=writes).apply(EDITOR)
    ChangeSet.of(AddVersion.of(draft(step, executor={"type": "client"}))).apply(EDITOR)

    with pytest.raises(Invalid, match=step):
        ChangeSet(writes=[Publish(skill=name, version=2) for name in (step, flow)][::order]).apply(EDITOR)
    assert [skill_named(name).live.number for name in (step, flow)] == [1, 1]
