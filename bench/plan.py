"""How long `agent-skills plan` takes on a folder that has not changed, from the start of the command to its end."""

import json
import statistics
import subprocess
import time

import yaml

from bench.imports import schema, time_each_size
from tests.harness.server import COMMAND, Server

RUNS = 3


def write_folder(folder, count):
    for number in range(count):
        home = folder / "skills" / f"area_{number % 20}" / f"find_{number}"
        home.mkdir(parents=True)
        (home / "SKILL.md").write_text(f"---\nname: find_{number}\ndescription: Finds records of kind {number}.\n---\n")
        executor = {"type": "http", "connection": "erp", "path": f"/kind{number}"}
        (home / "schema.json").write_text(json.dumps({"parameters": schema(number), "executor": executor}, indent=2))
    skills = {f"find_{n}": {"enabled": True, "version": "1.0", "allowlist": ["helpdesk"]} for n in range(count)}
    config = {"connections": {"erp": {"url": "https://erp.example.com"}}, "skills": skills}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def seconds(env, *arguments):
    start = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(count):
    with Server() as server:
        folder = server.scratch / "folder"
        write_folder(folder, count)
        remote = server.env | {"AGENT_SKILLS_URL": server.url, "AGENT_SKILLS_TOKEN": server.token}
        yield "The first apply, remotely", seconds(remote, "apply", folder)
        for where, env in (("remotely", remote), ("locally", server.env)):
            yield f"Plan, unchanged, {where}", statistics.median(seconds(env, "plan", folder) for _ in range(RUNS))
        yield "A remote command with no work (`key`)", seconds(remote, "key", "helpdesk")


if __name__ == "__main__":
    time_each_size(measure, __doc__)
