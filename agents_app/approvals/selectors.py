"""The approvals inbox. It shows each call's arguments, so it holds only the calls that the actor may decide."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from agents_app.approvals.identical import identical_to
from agents_app.call_log import queries
from agents_app.models import Call
from skills_app.accounts.actor import Actor
from skills_app.accounts.ownership import with_teams
from skills_app.accounts.policy import Verb, may, visible_to
from skills_app.core.definition.fields import Definition
from skills_app.core.masking.echoes import MASK
from skills_app.core.values import jsontext


def held_calls(actor: Actor) -> QuerySet[Call]:
    """First the calls that only an operator can confirm, then the rest, each oldest first."""
    held = queries.held(visible_to(actor, with_teams(Call.objects.all()), Verb.DECIDE))
    return held.order_by(queries.NEEDS_OPERATOR.desc(), "id").defer("raw_result", "sealed")


def can_reveal(actor: Actor, call: Call, definition: Definition | None) -> bool:
    """Whether revealing the call might show the actor more. A step also hides what its workflow marks `sensitive`."""
    has_paths = call.parent or definition is None or definition.sensitive
    return bool(has_paths) and MASK in jsontext.dumps(call.arguments) and may(actor, Verb.DECIDE, call)


def identical_calls(actor: Actor, calls: Sequence[Call]) -> dict[UUID, list[UUID]]:
    """For each of these held calls that has any, the ids of the identical ones anywhere in the inbox."""
    return identical_to(calls, held_calls(actor))
