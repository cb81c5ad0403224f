"""Finding held calls that would do the same thing.

A repeated call is normally joined to the held call that it repeats. That is not possible for a workflow's step, for a
repeat of a call that version 0.2.0 held, or for a call with no user and no conversation, which may be another person's.
Both calls then wait, and approving both would run the action twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet

from agents_app.models import Call
from agents_app.pipeline.logged_calls.repeats import digest_of
from agents_app.pipeline.logged_calls.sealed import unseal


def identical_to(calls: Sequence[Call], held: QuerySet[Call]) -> dict[UUID, list[UUID]]:
    """For each of the calls that has any, the other held calls with the same agent, skill, person and arguments."""
    kinds = {(call.agent, call.skill, call.user) for call in calls}
    # Two calls that both have a likeness would have been joined if they were identical.
    kinds &= set(held.filter(likeness=None).order_by().values_list("agent", "skill", "user").distinct())
    if not kinds:
        return {}
    same_kind = Q(*(Q(agent=agent, skill=skill, user=user) for agent, skill, user in kinds), _connector=Q.OR)
    candidates = held.filter(same_kind).order_by("id").values_list("id", "agent", "skill", "sealed")
    groups = defaultdict(list)
    for call_id, agent, skill, sealed in candidates.iterator(100):
        # Compare the real arguments: in the readable columns, two different secrets are both ***.
        if waiting := unseal(sealed).waiting:
            person = [waiting.user, "" if waiting.user else waiting.conversation]
            groups[digest_of([agent, skill, person, waiting.arguments])].append(call_id)
    group_of = {call_id: group for group in groups.values() if len(group) > 1 for call_id in group}
    return {
        call.id: [other for other in group_of[call.id] if other != call.id] for call in calls if call.id in group_of
    }
