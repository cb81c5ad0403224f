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
    """Create the skill, or publish a new version of it if the server has never seen this declaration.

    A declaration that it has seen changes nothing. So an operator's edit, rollback, switch or allowlist outlives a
    restart of the application.
    """
    name = definition["name"]
    config = yield from runtime.fetch("GET", "/config")
    agent, is_offered = config["agent"], any(skill["name"] == name for skill in config["skills"])
    body = {**definition, "label": f"code-{sha256(to_json(definition).encode()).hexdigest()[:10]}"}
    try:
        created = yield from management.fetch("POST", "/skills", body | {"allowlist": [agent]})
        number = 0 if _waits_for_review(name, created) else 1
    except Refused as refusal:
        if refusal.status != 409:
            raise
        number = yield from _update(management, agent, body, is_offered)
    # A change takes a moment to reach the lists. Wait for it, since the caller will probably fetch one next.
    for _ in range(LIST_POLLS if number else 0):
        if (yield from runtime.fetch("GET", "/tools"))["versions"].get(name) == number:
            return
        yield LIST_POLL_S


def _update(management: Api, agent: str, body: Mapping[str, Any], is_offered: bool) -> Flow[int]:
    """Publish the declaration as a new version of an existing skill. Returns its number, or 0 if it is not served."""
    name = body["name"]
    try:
        skill = yield from management.fetch("GET", f"/skills/{name}")
    except Refused as refusal:
        if refusal.status != 404:
            raise
        skill = {}
    if "allowlist" not in skill:  # Of another team's skill, the token reads nothing, or only what an agent can read.
        log.warning("%s already exists, and belongs to another team. It is unchanged.", name)
        return 0
    is_granted = yield from _is_granted(management, agent, skill, is_offered)
    if skill["definition"]["executor"]["type"] != "client" or not is_granted:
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
        published = yield from management.fetch("POST", f"/skills/{name}/publish", release)
    except Refused as refusal:
        if refusal.status != 409:  # A 409 means that another replica was first, or that an evaluation must pass.
            raise
        log.warning("The new definition of %s was not published from here. %s", name, refusal)
        return 0
    return 0 if _waits_for_review(name, published) or not skill["enabled"] else int(version["version"])


def _is_granted(management: Api, agent: str, skill: Mapping[str, Any], is_offered: bool) -> Flow[bool]:
    """Whether the skill is granted to the agent by name, by its group or by its team, even while it is not served."""
    allowlist = skill["allowlist"]
    if agent in allowlist or agent in skill.get("group_agents", ()):
        return True
    try:
        team = (yield from management.fetch("GET", f"/agents/{agent}")).get("team")
    except Refused as refusal:
        if refusal.status != 404:
            raise
        # The token cannot read the agent's team, so only the agent's own list can tell. It may be a moment behind.
        return is_offered
    return f"team:{team}" in allowlist or ("*" in allowlist and team == skill.get("team"))


def _waits_for_review(name: str, answer: Mapping[str, Any]) -> bool:
    if request := answer.get("change_request"):
        log.warning("The definition of %s waits for review: %s", name, request["url"])
    return bool(request)


def _has_label(management: Api, name: str, label: str) -> Flow[bool]:
    query = ""
    while True:
        page = yield from management.fetch("GET", f"/skills/{name}/versions?{query}")
        if any(version["label"] == label for version in page["results"]):
            return True
        if not page["next"]:
            return False
        query = page["next"].partition("?")[2]
