"""Instruction skills, served as SKILL.md folders."""

import base64
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.timing import median_ms, median_ms_over, once_ms
from tests.harness.clients import expect
from tests.harness.imports.files import skill_md, upload, zip_of


def skill_folders(store, count):
    """folders of three files"""
    agent = store.new_agent()
    names, text = [f"guide{count}n{number}" for number in range(count)], "Check the order first.\n" * 100
    tree = {f"{name}/SKILL.md": skill_md(name, body=text) for name in names}
    tree |= {f"{name}/references/{part}.md": name + text for name in names for part in ("refunds", "returns")}
    upload(store.api, zip_of(tree), "skills.zip", publish=True)
    assert store.api.post("/bulk/skills", json={"skills": names, "allowlist": [agent.name]}).status_code == 204

    def list_over_rest():
        assert len(expect(agent.get("/skill-folders"))["folders"]) == count

    def list_over_mcp():
        pages = [store.mcp("skills/list")]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(store.mcp("skills/list", cursor=cursor))
        assert sum(len(page["skills"]) for page in pages) == count

    def fetch_over_rest(name):
        files = expect(agent.get(f"/skill-folders/{name}/files"))["files"]
        assert base64.b64decode(files["references/refunds.md"]["content"]).decode() == name + text

    def fetch_over_mcp(name):
        assert text.strip() in store.mcp("resources/read", uri=f"skill://{name}/SKILL.md")["contents"][0]["text"]

    def sync(folder):
        command = [sys.executable, "-m", "agent_skills_client", "sync", folder, "--url", store.server.url]
        subprocess.run(command, env=store.server.env | {"AGENT_SKILLS_KEY": agent.key}, check=True, capture_output=True)

    yield "The first list of folders, REST", once_ms(list_over_rest)
    yield "A later list, REST", median_ms(list_over_rest, 15)
    yield "A later list, MCP", median_ms(list_over_mcp, 15)
    yield "Fetching one folder, REST", median_ms_over(fetch_over_rest, names[:30])
    yield "Fetching one SKILL.md, MCP", median_ms_over(fetch_over_mcp, names[:30])
    with tempfile.TemporaryDirectory() as folder:
        yield "The first `sync`, command line", once_ms(partial(sync, folder))
        assert all(Path(folder, name, "references/returns.md").read_text() == name + text for name in names)
        yield "A `sync` with no change, command line", once_ms(partial(sync, folder))
