"""Showing a held call's `sensitive` arguments to someone who is asked to approve it."""

from collections.abc import Sequence
from typing import Any

from agents_app import database
from agents_app.models import Call
from agents_app.pipeline.held_calls.decisions import for_policy
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.masking import hidden_values
from agents_app.pipeline.values import CheckedCall
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app.accounts.actor import Actor
from skills_app.accounts.ownership import team_of
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import Conflict
from skills_app.core.masking.masker import Masker
from skills_app.core.text import Text


async def reveal(actor: Actor, call_id: str) -> dict[str, Any]:
    """The arguments that an approval would send. For a paused workflow, they are those of the step that waits.

    Credentials stay masked, and so do the sensitive parts of bound values. The audit record is committed first.
    """
    require(actor, Verb.DECIDE, Thing.CALL)
    snapshot, held = await snapshots.fresh_for(None), await stored.fetch(call_id)
    await database.in_thread(require, actor, Verb.DECIDE, for_policy(held))
    if held.undecided and held.confirmation["call_id"] != held.row["id"]:
        held = await stored.fetch(held.confirmation["call_id"])
    if not held.undecided:
        raise Conflict(Text("Sensitive values can be revealed only while the call waits."), code="NOT_HELD")
    call = await held.revive(snapshot)
    outermost = await (await held.outermost()).revive(snapshot) if held.row["parent"] else call
    arguments = _unmasked(snapshot, call, outermost)
    await database.in_thread(_audit, actor, for_policy(held))
    return arguments


def _unmasked(snapshot: Snapshot, call: CheckedCall, outermost: CheckedCall) -> dict[str, Any]:
    """Unmask only the values at `sensitive` paths, in the call's arguments or in those of its outermost workflow."""
    arguments, given = call.arguments or {}, [call.arguments, outermost.arguments]
    paths = [*call.definition.sensitive, *outermost.definition.sensitive, *(call.scope.sensitive if call.scope else ())]
    sensitive = _values_masked_by(paths, given) - _values_masked_by((), given)
    bound = [(each.arguments or {}).get(name) for each in (call, outermost) for name in each.definition.bind]
    from_application = _values_masked_by(["all"], {"all": [dict(call.request.caller.context), bound]})
    of_connections = hidden_values.masker_for(snapshot, call.request, call.tool, None, None)
    still_hidden = (call.masker.known.values - (sensitive - from_application)) | of_connections.known.values
    shown, logged = (
        Masker((), of_connections.secrets).also_hiding(still_hidden).value(arguments),
        call.masker.value(arguments),
    )
    return {**shown, **{name: logged[name] for name in call.definition.bind if name in logged}}


def _values_masked_by(paths: Sequence[str], value: Any) -> frozenset[str]:
    """The texts in the value that are masked by these paths or by the names of their fields."""
    return frozenset(Masker(paths).knowing(value).known.values)


def _audit(actor: Actor, call: Call) -> None:
    with change(actor, Scope.SKILLS) as edit:
        require(actor, Verb.DECIDE, call)
        edit.record("call.reveal", skill=call.skill, target=str(call.id), team="" if call.version else team_of(call))
