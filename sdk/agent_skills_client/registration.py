"""Creating, through the management API, the skills that an application declares in its code."""

import logging
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from agent_skills_client.steps import Api, Flow, to_json
from agent_skills_client.values import Refused

log = logging.getLogger("agent_skills_client")

LIST_POLLS, LIST_POLL_S = 20, 0.1


def declare(runtime: Api, management: Api, definition: Mapping[str, Any]) -> Flow[None]:
    """Safe at every start: only a declaration that the server has never seen changes anything.

    So an operator's edit, rollback, switch or allowlist outlives a restart of the application.
    """
    name = definition["name"]
    agent = (yield from runtime.fetch("GET", "/config"))["agent"]
    body = {**definition, "label": f"code-{sha256(to_json(definition).encode()).hexdigest()[:10]}"}
    try:
        yield from management.send("POST", "/skills", body | {"allowlist": [agent]})
        number = 1
    except Refused as refusal:
        if refusal.status != 409:
            raise
        number = yield from _update(management, agent, body)
    # A change takes a moment to reach the lists. Wait for it, since the caller will probably fetch one next.
    for _ in range(LIST_POLLS if number else 0):
        if (yield from runtime.fetch("GET", "/tools"))["versions"].get(name) == number:
            return
        yield LIST_POLL_S


def _update(management: Api, agent: str, body: Mapping[str, Any]) -> Flow[int]:
    """The number of the version that this published, or 0."""
    name = body["name"]
    skill = yield from management.fetch("GET", f"/skills/{name}")
    if skill["definition"]["executor"]["type"] != "client" or not {agent, "*"} & set(skill["allowlist"]):
        log.warning("%s already exists, and is not a client-run skill that %s may use. It is unchanged.", name, agent)
        return 0
    if (yield from _has_label(management, name, body["label"])):
        return 0
    try:
        changes = {**body, "expected_revision": skill["revision"]}
        version = yield from management.fetch("POST", f"/skills/{name}/versions", changes)
        if skill["rollout"] or not skill["live_version"]:
            log.warning("Version %s of %s is saved for an operator to release.", version["version"], name)
            return 0
        release = {"version": version["version"], "expected_revision": version["revision"]}
        yield from management.send("POST", f"/skills/{name}/publish", release)
    except Refused as refusal:
        if refusal.status != 409:  # Another replica got there first, or an evaluation must pass.
            raise
        log.warning("The new definition of %s was not published from here. %s", name, refusal)
        return 0
    return int(version["version"]) if skill["enabled"] else 0


def _has_label(management: Api, name: str, label: str) -> Flow[bool]:
    query = ""
    while True:
        page = yield from management.fetch("GET", f"/skills/{name}/versions?{query}")
        if any(version["label"] == label for version in page["results"]):
            return True
        if not page["next"]:
            return False
        query = page["next"].partition("?")[2]
