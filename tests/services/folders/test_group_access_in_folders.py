"""A group's agents in `config.yaml`."""

from io import BytesIO
from zipfile import ZipFile

import yaml


def test_it_is_planned_applied_exported_and_revoked(folder, api, unique, stored):
    agent, group = unique("agent"), unique("group")
    folder.config |= {"groups": {group: {"agents": [agent]}}, "agents": {agent: {}}}
    skill = folder.add({}, group=group)
    assert folder.run("plan").output.count(f"Gained by {agent}.") == 2  # The group, and its new skill.
    assert folder.run("apply").status == 0
    assert (stored(skill)["allowlist"], stored(skill)["group_agents"]) == ([], [agent])
    assert folder.run("plan").status == 0
    with ZipFile(BytesIO(api.get("/export").content)) as export:
        config = next(name for name in export.namelist() if name.endswith("config.yaml"))
        assert yaml.safe_load(export.read(config))["groups"][group] == {"agents": [agent]}
    folder.config["groups"][group] = {"agents": []}
    assert f"Lost by {agent}." in folder.run("plan").output
    folder.run("apply")
    assert stored(skill)["group_agents"] == []
