"""Withdraws the requests for review that a later apply has overtaken. Approving one would release an older commit."""

from collections.abc import Mapping
from contextlib import suppress

from agents_app.models import ChangeRequest
from agents_app.review.requests import withdraw
from agents_app.sync.folder.identity import matching_mark
from agents_app.sync.folder.records import RecordApply
from skills_app import encryption
from skills_app.accounts.actor import Actor
from skills_app.changes.change_set import ChangeSet
from skills_app.core.errors import Refusal


def withdraw_earlier_requests(actor: Actor, marks: Mapping[str, str], latest: int | None) -> None:
    """Only the actor's own requests for this folder, other than `latest`."""
    waiting = ChangeRequest.objects.filter(status=ChangeRequest.WAITING, author=actor.name, author_kind=actor.kind)
    for request in waiting.exclude(id=latest or 0).only("change_set"):
        with suppress(Refusal):  # It was decided a moment ago, or stored under another secret key.
            writes = ChangeSet.parse(encryption.unseal(request.change_set)).writes
            if any(isinstance(write, RecordApply) and matching_mark(marks, write.marks) for write in writes):
                withdraw(actor, request.id)
