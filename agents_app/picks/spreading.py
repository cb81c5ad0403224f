"""Works out which audiences the noted subjects belong to. It runs in the background, so no request waits for it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from agents_app.picks import digests
from agents_app.snapshot.resolver import SkillState, Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.statistics.picks import Sample

# Only about this many of the newly noted subjects are looked at, so the work is bounded at any traffic.
MOST_SUBJECTS = 1000
# For a whole list, a version is chosen for each subject and each skill in a rollout. If that would take more choices
# than this, fewer subjects are looked at, but no fewer than FEWEST_SUBJECTS.
MAX_CHOICES, FEWEST_SUBJECTS = 5000, 200

WholeList = Literal["all", "run_by_server"]
Occasion = tuple[Snapshot, str, WholeList | tuple[Tool, ...] | Tool]
"""A snapshot, an agent's name, and the whole list or tools that were offered, or the one tool that was called."""
Subjects = dict[str, str]
"""Each subject with its user, which is empty if the subject is a conversation or the agent."""


class Group(NamedTuple):
    """The fields that identify an `Audience`."""

    versions: tuple[int | None, ...]
    called: bool = False
    rollout: int | None = None
    percent: int | None = None
    arm: str = ""


class _SampledSubjects:
    """A sample of one agent's subjects, by their digests."""

    def __init__(self, agent: str, subjects: Subjects, about: int, digest_of: "_DigestCache") -> None:
        kept, self.ceiling = digests.thinned(subjects, about)
        self._agent, self._users = agent, subjects
        self._subjects = {digest_of[subject]: subject for subject in kept}

    @cached_property
    def callers(self) -> dict[int, Caller]:
        return {
            digest: Caller(self._agent, self._users[subject], subject) for digest, subject in self._subjects.items()
        }

    def sample(self) -> Sample:
        return Sample(frozenset(self._subjects), self.ceiling)


class _DigestCache(dict[str, int]):
    def __missing__(self, subject: str) -> int:
        return self.setdefault(subject, digests.digest(subject))


def spread(noted: Mapping[Occasion, Subjects]) -> Iterator[tuple[Group, Sample]]:
    digest_of = _DigestCache()
    by_tool: defaultdict[tuple[Snapshot, str, Tool, bool], Subjects] = defaultdict(dict)
    for (snapshot, agent, what), subjects in noted.items():
        if isinstance(what, str):
            yield from _whole_list(snapshot, agent, what, subjects, digest_of)
        else:
            for tool in what if isinstance(what, tuple) else (what,):
                by_tool[snapshot, agent, tool, tool is what].update(subjects)
    for (snapshot, agent, tool, called), subjects in by_tool.items():
        if tool.version_id and (skill := snapshot.skills.get(tool.name)):
            crowd = _SampledSubjects(agent, subjects, MOST_SUBJECTS, digest_of)
            if skill.candidate:
                yield from _by_arm(skill, crowd, dict.fromkeys(crowd.callers, tool), called)
            else:
                yield Group((tool.version_id,), called), crowd.sample()


def _whole_list(
    snapshot: Snapshot, agent: str, which: WholeList, subjects: Subjects, digest_of: _DigestCache
) -> Iterator[tuple[Group, Sample]]:
    def listed(caller: Caller, skill: SkillState) -> Tool | None:
        tool = snapshot.serves(caller, skill)
        return None if tool and which == "run_by_server" and tool.definition.client_run else tool

    skills, anyone = snapshot.granted(agent), Caller(agent)
    in_rollout = any(skill.candidate for skill in skills)
    varying = [skill for skill in skills if in_rollout and skill.varies]
    steady = [listed(anyone, skill) for skill in skills if not (in_rollout and skill.varies)]
    about = min(MOST_SUBJECTS, max(FEWEST_SUBJECTS, MAX_CHOICES // (len(varying) or 1)))
    crowd = _SampledSubjects(agent, subjects, about, digest_of)
    if versions := tuple(tool.version_id for tool in steady if tool):
        yield Group(versions), crowd.sample()
    for skill in varying:
        served = {digest: tool for digest, caller in crowd.callers.items() if (tool := listed(caller, skill))}
        yield from _by_arm(skill, crowd, served, called=False)


def _by_arm(
    skill: SkillState, crowd: _SampledSubjects, tools: Mapping[int, Tool], called: bool
) -> Iterator[tuple[Group, Sample]]:
    """`tools` has the version that each subject was offered or called, by the subject's digest."""
    members: defaultdict[tuple[int | None, str], set[int]] = defaultdict(set)
    for digest, tool in tools.items():
        members[tool.version_id, skill.choose(crowd.callers[digest]).arm].add(digest)
    if rollout := skill.candidate:
        # An arm with nobody in the sample may still have subjects who were left out of it. It gets an empty sample, so
        # that its ceiling is lowered too.
        for arm, served in (("live", skill.live), ("candidate", rollout.tool), ("pinned", rollout.tool)):
            if served:
                members.setdefault((served.version_id, arm), set())
    for (version, arm), found in members.items():
        during = (rollout.id, rollout.percent, arm) if rollout else ()
        yield Group((version,), called, *during), Sample(frozenset(found), crowd.ceiling)
