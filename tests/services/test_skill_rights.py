"""The services and selectors of skills and releases ask the policy themselves, whichever way in calls them."""

import pytest
from django.utils import timezone

from agents_app.releases import publishing, rollouts
from agents_app.releases import selectors as releases
from agents_app.releases.dependents import Dependents
from skills_app.accounts.actor import COMMAND_LINE, Actor, Kind
from skills_app.core.errors import Forbidden, Unauthorized
from skills_app.skills import editing, groups, selectors
from skills_app.skills.advice import advise
from skills_app.skills.search import SkillFilter

ADMIN, EDITOR, VIEWER = (Actor(Kind.PERSON, role, role) for role in ("admin", "editor", "viewer"))
REFUSED_READERS = [(Actor(Kind.NOBODY, ""), Unauthorized), (Actor(Kind.PERSON, "roleless"), Forbidden)]
REFUSED_READERS += [(Actor.agent("shop"), Forbidden)]
PLAN = {"version": 3, "percent": 50}

WRITES = {
    "create_version": lambda who, skill: editing.create_version(who, skill.name, {"description": "Changed."}),
    "publish": lambda who, skill: publishing.publish(who, skill.name, 3),
    "roll_back": lambda who, skill: publishing.roll_back(who, skill.name, 1),
    "set_rollout": lambda who, skill: rollouts.set_rollout(who, skill.name, PLAN),
    "end_rollout": lambda who, skill: rollouts.end_rollout(who, skill.name),
    "save_group": lambda who, skill: groups.save_group(who, skill.name, {"keywords": ["refund"]}),
    "delete_group": lambda who, skill: groups.delete_group(who, skill.name),
    "preview_rollout": lambda who, skill: releases.preview_rollout(who, skill, rollouts.RolloutPlan.parse(PLAN)),
    "checked_definition": lambda who, skill: selectors.checked_definition(who, skill.current.data, has_code=False),
}
READS = [
    lambda who, skill: selectors.get_skill(who, skill.name),
    lambda who, skill: selectors.find_skills(who, SkillFilter()),
    lambda who, skill: selectors.best_matches(who, skill.name, 1),
    lambda who, skill: selectors.skills_by_name(who, [skill.name]),
    lambda who, skill: selectors.workflows_with_step(who, skill.name),
    lambda who, skill: selectors.state_counts(who),
    lambda who, skill: selectors.get_version(who, skill, 1),
    lambda who, skill: selectors.version_before(who, skill, 2),
    lambda who, skill: selectors.file_paths(who, skill.current),
    lambda who, skill: selectors.get_group(who, skill.name),
    lambda who, skill: selectors.group_members(who, skill.name, 1),
    lambda who, skill: advise(who, skill.current.definition),
    lambda who, skill: Dependents(who).of([skill.name]),
    lambda who, skill: releases.version_to_roll_out(who, skill, 1),
    lambda who, skill: releases.release_history(who, skill, 1),
    lambda who, skill: releases.release_warnings(who, skill.current),
    lambda who, skill: releases.gate_state(who, skill, skill.current),
    lambda who, skill: releases.compare_versions(who, skill.rollout),
    lambda who, skill: releases.ramp_progress(who, skill.rollout),
    lambda who, skill: releases.typical_harm(who, skill, 3, timezone.now()),
    selectors.list_versions,
    selectors.newest_version,
    selectors.waiting_version,
    releases.get_rollout,
    releases.version_to_review,
    releases.release_marker,
]


@pytest.fixture
def skill(make_skill):
    """Version 2 is live and version 3 is being rolled out. A group has the same name."""
    name = make_skill()
    for description in ("Second.", "Third."):
        editing.create_version(COMMAND_LINE, name, {"description": description})
    publishing.publish(COMMAND_LINE, name, 2)
    groups.save_group(COMMAND_LINE, name, {"keywords": ["order"]})
    return rollouts.set_rollout(COMMAND_LINE, name, {"version": 3, "percent": 10})


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_only_an_editor_may_change_or_preview_a_change(write, skill):
    with pytest.raises(Forbidden, match="editor"):
        write(VIEWER, skill)
    assert selectors.get_skill(VIEWER, skill.name).revision == skill.revision
    assert selectors.get_group(VIEWER, skill.name).keywords == ["order"]
    write(EDITOR, skill)


def test_only_a_person_with_a_role_may_read(skill):
    for read in READS:
        read(VIEWER, skill)
        for who, refusal in REFUSED_READERS:
            with pytest.raises(refusal):
                read(who, skill)


def test_only_an_admin_may_override_the_gate(api, skill):
    assert api.patch(f"/skills/{skill.name}", json={"require_evaluation": True}).status_code == 200
    with pytest.raises(Forbidden, match="admin"):
        publishing.publish(EDITOR, skill.name, 3, override="Urgent.")
    assert publishing.publish(ADMIN, skill.name, 3, override="Urgent.").live.number == 3
