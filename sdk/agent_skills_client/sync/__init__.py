"""Makes a folder such as `.claude/skills` hold an agent's instruction skills."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from agent_skills_client.sync.source import Skill, Source
from agent_skills_client.sync.target import Target, opened
from agent_skills_client.values import Refused

__all__ = ["Outcome", "Source", "sync"]


class Outcome(NamedTuple):
    name: str
    action: Literal["added", "updated", "removed", "unchanged", "skipped"]
    detail: str = ""


def sync(source: Source, folder: Path, force: bool = False) -> Iterator[Outcome]:
    """Sync the skills one by one, and yield what happened to each. One that is skipped does not stop the others."""
    with opened(folder) as target:
        agent, offered = source.listed()
        # Withdrawals come first, since they need nothing more from the server.
        withdrawn = [Skill(name, 0, {}) for name in target.names(agent) if name not in offered]
        for skill in [*withdrawn, *offered.values()]:
            try:
                yield _sync_skill(source, target, agent, skill, force)
            except (OSError, ValueError, Refused) as error:
                if isinstance(error, Refused) and error.status not in (404, 409):
                    raise
                yield Outcome(skill.name, "skipped", f": {error}")


def _sync_skill(source: Source, target: Target, agent: str, skill: Skill, force: bool) -> Outcome:
    skill.check_paths()
    if (owner := target.owner(skill.name)) not in (None, agent) and not force:
        return Outcome(skill.name, "skipped", f": it was synced for the agent {owner}. --force takes it over.")
    found = target.inspect(skill)
    if skill.files and found.own != skill.digests and (force or not found.in_the_way):
        skill = source.read_skill(skill.name)
        found = target.inspect(skill)  # The download took time, and may be of a newer version than the list's.
    if found.in_the_way and not force:
        paths = ", ".join(found.in_the_way)
        return Outcome(skill.name, "skipped", f": you wrote or changed {paths}. --force moves that to a backup.")
    backup = f", and moved your files to {target.back_up(found.in_the_way)}" if found.in_the_way else ""
    changed = target.write(agent, skill, found.own)
    if not skill.files:
        return Outcome(skill.name, "removed", backup)
    action: Literal["added", "updated"] = "updated" if owner else "added"
    return Outcome(skill.name, action if changed else "unchanged", f", version {skill.version}{backup}")
