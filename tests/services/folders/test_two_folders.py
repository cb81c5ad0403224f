"""Two folders that name the same thing."""

import pytest

from tests.harness.clients import expect
from tests.harness.folders import SkillFolder


@pytest.fixture
def second(tmp_path):
    return SkillFolder(tmp_path / "second")


@pytest.mark.parametrize("options", [(), ("--force",)])
def test_a_key_is_reset_only_by_the_folder_that_had_it(folder, second, api, unique, stored, options):
    agent, group = unique("agent"), unique("group")
    skill = folder.add({"require_evaluation": True}, group=group)
    folder.config |= {"groups": {group: {"agents": [agent]}}, "agents": {agent: {"rate_limit": 7}}}
    folder.apply()

    second.config = {"groups": {group: {"keywords": ["parcel"]}}, "agents": {agent: {}}, "skills": {skill: {}}}
    changes = second.apply(*options)["changes"]
    assert [field["field"] for change in changes for field in change["fields"]] == ["keywords"]
    assert (stored(skill)["group_agents"], stored(skill)["require_evaluation"]) == ([agent], True)
    assert expect(api.get(f"/agents/{agent}"))["rate_limit"] == 7
    assert (folder.run("plan").status, second.run("plan").status) == (0, 0)

    folder.config["groups"][group] = {}
    folder.apply()
    assert stored(skill)["group_agents"] == []


def test_a_second_folder_does_not_undo_an_operators_change(folder, second, api, unique):
    agent = unique("agent")
    folder.config = second.config = {"agents": {agent: {"rate_limit": 7}}}
    folder.apply()
    expect(api.patch(f"/agents/{agent}", json={"enabled": False, "rate_limit": 3}))
    second.apply()
    settings = expect(api.get(f"/agents/{agent}"))
    assert (settings["enabled"], settings["rate_limit"]) == (False, 3)


def test_only_a_folder_without_a_name_is_advised_to_take_one(folder, second, unique):
    agent = unique("agent")
    folder.config = second.config = {"agents": {agent: {}}}
    folder.apply()
    [warning] = second.plan()["warnings"]
    assert "give it a name with `folder:`" in warning["reason"]

    second.config = folder.config | {"folder": unique("folder")}
    [warning] = second.plan()["warnings"]
    assert warning["reason"] == f"Another folder was applied to these before: {agent}."
