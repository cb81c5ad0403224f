"""Reading the call log as an actor.

A call's payloads are its message, arguments and result, and whatever may quote them. For an actor who may not read
them, every call from this module has None in their place. So these calls are for showing, and must never be saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce, Left

from agents_app.call_log import queries, search
from agents_app.call_log.ids import is_id
from agents_app.call_log.search import CallFilter, capped_count
from agents_app.models import Agent, Call
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.ownership import calls_decided_by, with_teams
from skills_app.accounts.policy import Thing, Verb, may, may_everywhere, require, teams_where, visible_to
from skills_app.core.calls.vocabulary import Status
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Forbidden, NotFound
from skills_app.core.text import Text
from skills_app.models import Skill, Version

_PAYLOADS = (*search.TEXT_COLUMNS, "precheck", "notes", "confirmation", "finding", "feedback_note", "sealed")
_PREVIEW_COLUMNS = (
    *("at", "agent", "skill", "version", "user", "status", "error_code", "duration_ms", "parent", "channel"),
    *("operator", "disputed", "attempt_of", "decided_by", "verified"),
)
_EXPORTED = (
    *("at", "agent", "skill", "version", "status", "error_code", "duration_ms"),
    *("user", "conversation", "channel", "parent"),
)
_EXPORTED_PAYLOADS = ("message", "raw_arguments", "arguments", "result", "error_message", "finding_note")
_EXPORTED_DECISIONS = ("operator", "decided_by", "finding_by", "finding_happened", "late_status", "verified")


@dataclass(frozen=True)
class CallPage:
    calls: list[Call]
    """Newest first."""
    after: UUID | None
    """The cursor of the next page, if there is one."""
    ran_out_of_time: bool
    """The page is short because the search paused. It goes on from `after`."""


def get_call(actor: Actor, call_id: UUID | str) -> Call:
    calls = with_teams(_calls(actor))
    call = calls.filter(id=str(call_id)).first() if is_id(str(call_id)) else None
    if call is None:
        raise NotFound(Text("There is no such call. It may be past retention, or erased."))
    return _as_seen_by(actor, call)


def find_calls(actor: Actor, filters: CallFilter, after: str = "", limit: int = 50) -> CallPage:
    """One page of calls. `after` is the cursor that the page before gave."""
    rows, matches = _search(actor, filters, after, limit)
    calls = [_as_seen_by(actor, call) for call in rows.defer("raw_result", "sealed")]
    return CallPage(calls, matches.after, matches.ran_out_of_time)


def find_previews(actor: Actor, filters: CallFilter, after: str = "", limit: int = 50, **lengths: int) -> CallPage:
    """Like `find_calls`, for a list that shows only the start of some payloads, which can be a megabyte long.

    For example, with `arguments=140` each call has `arguments_start`, of at most 140 characters.
    """
    rows, matches = _search(actor, filters, after, limit)
    starts = {f"{column}_start": _start_of(column, length) for column, length in lengths.items()}
    calls: list[Call] = list(rows.only(*_PREVIEW_COLUMNS).annotate(rescued_by=queries.rescued_by(), **starts))
    for call in calls:
        if not may(actor, Verb.READ_PAYLOADS, call):
            _blank(call, [*_PAYLOADS, *starts])
    return CallPage(calls, matches.after, matches.ran_out_of_time)


def export_columns(actor: Actor, filters: CallFilter) -> tuple[str, ...]:
    """The columns of this actor's CSV file. A search that is not allowed is refused here, before the file begins."""
    _check_search(actor, filters)
    payloads = _EXPORTED_PAYLOADS if may(actor, Verb.READ_PAYLOADS, Thing.CALL) else ()
    return (*_EXPORTED, *payloads, *_EXPORTED_DECISIONS, "trace_id", "tokens_in", "tokens_out")


def steps_of(actor: Actor, workflow: Call) -> list[Call]:
    """The calls that a workflow made, in order and without their payloads."""
    steps = _calls(actor).filter(parent=workflow.id).order_by("id")
    return [_blank(step, _PAYLOADS) for step in steps.only("step", *_PREVIEW_COLUMNS)]


def attempts_of(actor: Actor, call: Call) -> list[Call]:
    """The first attempt at this call, then its rescue and retests, without their payloads. Empty if there is one."""
    first = call.attempt_of or call.id
    attempts = _calls(actor).filter(Q(id=first) | Q(attempt_of=first)).only(*_PREVIEW_COLUMNS).order_by("id")
    return [_blank(attempt, _PAYLOADS) for attempt in attempts] if len(attempts) > 1 else []


def definitions_of(actor: Actor, calls: Sequence[Call]) -> dict[UUID, Definition]:
    """The definition that each call ran, by the call's id. A call to a temporary or unavailable skill has none."""
    return queries.definitions(visible_to(actor, Version.objects.all()), calls)


def is_held(actor: Actor, call: Call) -> bool:
    return queries.held(_calls(actor)).filter(id=call.id).exists()


def disputed_calls(actor: Actor, limit: int) -> list[Call]:
    """The oldest calls whose late answer contradicts a finding, and that nobody has dealt with. Without payloads."""
    disputed = _own_calls(actor).filter(disputed=True).order_by("id")
    return [_blank(call, _PAYLOADS) for call in disputed.only(*_PREVIEW_COLUMNS)[:limit]]


def held_count(actor: Actor) -> int:
    """Every page shows it. Mostly no call is held at all, which is quicker to find out than which are the actor's."""
    require(actor, Verb.READ, Thing.CALL)
    if not Call.objects.filter(status=Status.AWAITING_CONFIRMATION, deadline__isnull=False).exists():
        return 0
    return capped_count(queries.held(_own_calls(actor)))


def unsettled_count(actor: Actor) -> int:
    return capped_count(queries.unsettled(_own_calls(actor)))


def disputed_count(actor: Actor) -> int:
    return capped_count(_own_calls(actor).filter(disputed=True))


def _calls(actor: Actor) -> QuerySet[Call]:
    return visible_to(actor, Call.objects.all())


def _own_calls(actor: Actor) -> QuerySet[Call]:
    """The calls that wait for the actor's teams if they wait at all, without those to other teams' skills."""
    if may_everywhere(actor, Verb.READ, Thing.CALL) or actor.kind is not Kind.PERSON:
        return _calls(actor)
    return _calls(actor).filter(calls_decided_by(actor.roles.keys()))


def _search(actor: Actor, filters: CallFilter, after: str, limit: int) -> tuple[QuerySet[Call], search.Matches]:
    _check_search(actor, filters)
    calls = visible_to(actor, Call.objects.all(), Verb.READ_PAYLOADS if filters.q else Verb.READ)
    names_both = filters.skill and filters.agent
    shared = Q(skill=filters.skill, agent=filters.agent) if names_both else _shared_with_other_team(actor, filters)
    if shared and (ids := search.ids_if_rare(shared)) is not None:
        calls = calls.filter(id__in=ids)
    raw_of = None
    if filters.q and not may_everywhere(actor, Verb.READ_PAYLOADS, Thing.CALL):
        raw_of = calls_decided_by(teams_where(actor, Verb.DECIDE, Thing.CALL))
    matches = search.find(calls, filters, after, limit, raw_of)
    return with_teams(calls.filter(id__in=matches.ids)).order_by("-id"), matches


def _shared_with_other_team(actor: Actor, filters: CallFilter) -> Q | None:
    """If the filter names another team's skill or agent, the calls between that and the actor's own agents or skills.

    Those are all that the actor can see of it. There may be none, however busy both sides are.
    """
    if not (filters.skill or filters.agent) or actor.kind is not Kind.PERSON:
        return None
    if may_everywhere(actor, Verb.READ, Thing.CALL):
        return None
    skills, agents = visible_to(actor, Skill.objects.all()), visible_to(actor, Agent.objects.all())
    if filters.skill and not skills.filter(name=filters.skill).exists():
        return Q(skill=filters.skill, agent__in=list(agents.values_list("name", flat=True)))
    if filters.agent and not agents.filter(name=filters.agent).exists():
        return Q(agent=filters.agent, skill__in=list(skills.values_list("name", flat=True)))
    return None


def _check_search(actor: Actor, filters: CallFilter) -> None:
    """Someone who could search payloads could learn what they say, by trying one guess after another."""
    require(actor, Verb.READ, Thing.CALL)
    if filters.q and not may(actor, Verb.READ_PAYLOADS, Thing.CALL):
        raise Forbidden(Text("Searching arguments and results needs the editor role."))


def _start_of(column: str, length: int) -> Coalesce | Left:
    if column == "arguments":  # A call that failed the precheck has only its raw arguments.
        return Coalesce(Left("arguments", length), Left("raw_arguments", length))
    return Left(column, length)


def _as_seen_by(actor: Actor, call: Call) -> Call:
    if may(actor, Verb.READ_PAYLOADS, call):
        call.notes = call.notes or []  # None would mean that they are hidden.
        if actor.kind is Kind.PERSON and not may(actor, Verb.DECIDE, call):
            call.raw_result = None  # Of another team's skill, the agent's team sees only what the agent saw.
        return call
    precheck, finding = _precheck_without_arguments(call), call.finding and call.finding | {"note": ""}
    _blank(call, _PAYLOADS)
    call.precheck, call.finding = precheck, finding
    call.error = {"code": call.error_code} if call.error_code else None  # Its message may quote the downstream.
    return call


def _precheck_without_arguments(call: Call) -> Any:
    """Repairs and problems may quote arguments, except where the problem is that the skill was unavailable."""
    if not call.precheck or (call.precheck["verdict"], call.error_code) == ("rejected", "SKILL_UNAVAILABLE"):
        return call.precheck
    return call.precheck | {"repairs": [], "problems": []}


def _blank(call: Call, fields: Sequence[str]) -> Call:
    for field in fields:
        setattr(call, field, None)
    return call
