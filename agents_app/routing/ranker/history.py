"""The messages that led an agent to a successful call.

They are read from the call log and kept only in the ranker's memory, so deleting a call also forgets its message.
"""

from collections import defaultdict

from agents_app.models import Call, recency
from agents_app.routing.index.documents import MAX_EXAMPLE_CHARS
from agents_app.routing.index.passages import Passage, passage
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS

RECENT_CALLS = 5000
SEARCHED_CALLS = 50_000  # An agent may send no messages at all, and its whole log must not be read to learn that.
PER_SKILL = 30

History = dict[str, frozenset[Passage]]  # By the skill's name.


def read_history(agent: str) -> History:
    calls = recency.newest_first(Call.objects.filter(agent=agent))
    if oldest := calls.values_list("id", flat=True)[SEARCHED_CALLS - 1 :].first():
        calls = calls.filter(recency.since(oldest))
    calls = calls.filter(status="ok", parent=None, version__gt=0)
    calls = calls.exclude(message="").exclude(channel__in=EXPERIMENT_CHANNELS)
    messages: dict[str, set[str]] = defaultdict(set)
    for skill, message in calls.values_list("skill", "message")[:RECENT_CALLS]:
        if len(messages[skill]) < PER_SKILL and message.strip():
            messages[skill].add(message.strip()[:MAX_EXAMPLE_CHARS])
    return {skill: frozenset(map(passage, texts)) for skill, texts in messages.items()}
