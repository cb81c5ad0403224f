"""Instruction skills with bundled files, which enter the store only by an import."""

from skills_app.core.values.user_files import Executable
from skills_app.files.trees import zipped
from tests.harness.clients import expect
from tests.harness.imports.files import upload

FILES = {
    "scripts/run.sh": Executable(b"#!/bin/sh\necho one\n"),
    "references/退款 规则#1.md": "七天内可退。\r\n".encode(),
    "assets/logo.png": b"\x89PNG\r\n\x1a\n\0\xff",
}


def import_folder(api, agent, name, text="First.", files=FILES, publish=True):
    """Make the skill, or its next version, and grant it to the agent. Returns the skill's name."""
    front = f"name: {name}\ndescription: 'Use when: the user asks --- 退款'\nlicense: MIT\nmetadata: {{build: '1e3'}}"
    tree = {"SKILL.md": f"---\n{front}\n---\n{text}\n".encode(), **files}
    archive = zipped({f"{name}/{path}": content for path, content in tree.items()})
    report = upload(api, archive, "skills.zip", publish=publish)
    [skill] = report["created"] + report["updated"]
    expect(api.patch(f"/skills/{skill}", json={"allowlist": [agent.name]}))
    return skill
