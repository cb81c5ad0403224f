"""A folder of skills to plan and apply. Its names are unique, since tests share a store."""

import json
import shutil
import subprocess

import yaml

from tests.harness.commands import run_command
from tests.harness.waiting import unique


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    command = ["git", "-C", str(folder), *settings, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class SkillFolder:
    """Change `config`, then run a command. `store` is the one to run it on; by default the in-process one."""

    def __init__(self, path, store=None):
        self.path, self.store, self.config = path, store, {"skills": {}}
        path.mkdir(parents=True, exist_ok=True)

    def add(self, entry=None, **fields):
        name = unique("skill")
        self.define(name, **fields)
        self.config["skills"][name] = entry or {}
        return name

    def define(self, name, description="Looks up an order.", code=None, **fields):
        self.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n")
        self.write(f"skills/{name}/schema.json", json.dumps({"parameters": {"type": "object"}} | fields, indent=2))
        if code:
            self.write(f"skills/{name}/executor.py", code)

    def remove(self, name):
        shutil.rmtree(self.path / "skills" / name)
        del self.config["skills"][name]

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def run(self, command, *options):
        """With `config` set to None, config.yaml is left as it is."""
        if self.config is not None:
            self.write("config.yaml", yaml.safe_dump(self.config, sort_keys=False))
        return run_command(command, self.path, *options, store=self.store)

    def plan(self, *options):
        return json.loads(self.run("plan", "--json", *options).output)

    def apply(self, *options):
        return json.loads(self.run("apply", "--json", *options).output)

    def commit(self):
        if not (self.path / ".git").exists():
            git(self.path, "init", "-q")
        self.write("config.yaml", yaml.safe_dump(self.config, sort_keys=False))
        git(self.path, "add", "-A")
        git(self.path, "commit", "-qm", unique("change"))
        return git(self.path, "rev-parse", "HEAD")
