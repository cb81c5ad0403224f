"""Whom a change of rollout would affect, judged from the skill's recent calls."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents_app.call_log.ids import first_id
from agents_app.models import Call, recency
from agents_app.releases.rollouts import RolloutPlan, rollout_of
from skills_app.core.calls.bucketing import bucket
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, Caller
from skills_app.models import Skill

RECENT = timedelta(days=7)
LATEST_CALLS = 10_000


@dataclass(frozen=True)
class Preview:
    calls: int
    subjects: int
    candidate_calls: int
    candidate_subjects: int
    joining: int
    """Subjects who would get the candidate and do not have it now. `leaving` is the reverse."""
    leaving: int
    split_by_conversation: int
    """Calls that had a conversation id but no user id. Their users may get a different version in each conversation."""
    split_by_agent: dict[str, bool]
    """The agents that sent neither id with most of their calls, and whether each would get the candidate."""


def preview(skill: Skill, plan: RolloutPlan, call_log: QuerySet[Call]) -> Preview:
    recent = call_log.filter(recency.since(first_id(timezone.now() - RECENT)), skill=skill.name)
    latest = recency.newest_first(recent.exclude(channel__in=EXPERIMENT_CHANNELS))[:LATEST_CALLS]
    made = Counter(latest.values_list("agent", "user", "conversation"))
    callers = [(Caller(*ids), calls) for ids, calls in made.items()]

    def reached(percent: int, agents: Collection[str], users: Collection[str]) -> list[tuple[Caller, int]]:
        return [
            (caller, calls)
            for caller, calls in callers
            if caller.agent in agents or caller.user in users or bucket(skill.name, caller.subject) <= percent
        ]

    chosen = reached(plan.percent, set(plan.agents), set(plan.users))
    after, before = {caller.subject for caller, _ in chosen}, set()
    if (rollout := rollout_of(skill)) and rollout.version.number == plan.version:
        before = {caller.subject for caller, _ in reached(rollout.percent, set(rollout.agents), set(rollout.users))}
    by_agent = Counter[str]()
    for caller, calls in callers:
        by_agent[caller.agent] += calls
    anonymous = sorted(agent for agent, calls in by_agent.items() if 2 * made[agent, "", ""] > calls)
    return Preview(
        calls=made.total(),
        subjects=len({caller.subject for caller, _ in callers}),
        candidate_calls=sum(calls for _, calls in chosen),
        candidate_subjects=len(after),
        joining=len(after - before),
        leaving=len(before - after),
        split_by_conversation=sum(calls for caller, calls in callers if caller.conversation and not caller.user),
        split_by_agent={agent: agent in after for agent in anonymous},
    )
