"""Whether there is enough proof to roll a publish back to the earlier version."""

from collections.abc import Sequence
from typing import NamedTuple

NEEDED = 3
# A model that still has the old parameters is refused once, and then corrects its call. It gets this long to do so.
CORRECTION_S = 20


class Proof(NamedTuple):
    """A call that the published version failed or refused, and that the earlier version ran or accepted."""

    user: str
    """The end user or the conversation. Empty if the application names neither."""
    is_correctable: bool
    """True if the precheck refused the model's arguments, which may be just what the new version is meant to do."""
    age_s: float


def is_enough(proofs: Sequence[Proof], recent_users: set[str]) -> bool:
    """Whether these calls justify a rollback.

    Failures must come from more than one end user, unless nobody else uses the skill. Refused arguments must always
    come from several users, who have each had time to correct them.
    """
    firm = [proof for proof in proofs if not proof.is_correctable]
    users = {proof.user for proof in firm}
    if len(firm) >= NEEDED and (len(users) > 1 or "" in users or recent_users <= users):
        return True
    return len({proof.user for proof in proofs if proof.age_s >= CORRECTION_S}) >= NEEDED
