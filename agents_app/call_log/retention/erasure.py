"""Erasing what is stored about one end user."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone
from pydantic import BaseModel, Field, computed_field

from agents_app.agents.grants.removal import revoke_at_providers
from agents_app.agents.lookup import check_agents
from agents_app.call_log import queries
from agents_app.call_log.retention import pruning
from agents_app.call_log.search import TEXT_COLUMNS
from agents_app.call_log.tables import following_moves
from agents_app.models import (
    Attachment,
    Call,
    CallKey,
    ChangeRequest,
    Erasure,
    GrantLink,
    Handover,
    Memo,
    ReplayedCall,
    Rollout,
    TemporarySkill,
    TestCase,
    Trial,
    UserGrant,
)
from agents_app.models.long_calls import LongCall
from agents_app.picks import audiences
from agents_app.review.checkpoint import close
from skills_app import encryption
from skills_app.accounts.actor import SYSTEM, Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.changes.transaction import Change, change
from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.values import jsontext
from skills_app.core.values.typed_input import Strict
from skills_app.models import AuditRecord

ERASED = "(erased)"
# A short id is not searched for in text: "ann" or 10000 would also be found in other people's calls.
MIN_SEARCHED_CHARS, MIN_SEARCHED_DIGITS = 5, 8

_NO_DETAILS = "The details of this call were erased."
# An erased action that has an idempotency key leaves a stub: a row with only these columns.
_STUB_COLUMNS = (
    *("id", "at", "agent", "skill", "version", "arm", "is_action", "channel", "status", "error_code", "fault"),
    *("duration_ms", "finished_at"),
)
# A stub holds too little for its call to continue, so an unfinished call ends with this status and error code.
_UNFINISHED = {
    Status.AWAITING_CONFIRMATION: (Status.DECLINED, "DECLINED"),
    Status.RUNNING: (Status.UNKNOWN, "INTERRUPTED"),
    Status.READY: (Status.UNKNOWN, "INTERRUPTED"),
}


class EndUser(Strict):
    user: str = Field(min_length=1, max_length=1000, description="The id that the agent's application sent.")
    agent: str = Field("", description="Only this agent's user. Leave it out to erase the id under every agent.")
    search_text: bool = Field(True, description="Also erase calls that were sent without `user` and mention the id.")


class Traces(BaseModel):
    """How many things name the user."""

    calls: int
    calls_without_user: int = Field(description="Sent without `user`, in the user's conversations or naming the id.")
    chat_turns: int
    temporary_skills: int
    test_cases: int
    evaluation_answers: int
    pins: int
    audit_records: int
    grants: int = Field(description="Accounts that the user has connected.")

    @computed_field(description="False if nothing is stored under this id, as when it was mistyped.")  # type: ignore[prop-decorator]
    @property
    def found(self) -> bool:
        return any(count for _name, count in self)


def erase(actor: Actor, person: EndUser) -> Traces:
    """The other data is found through the calls, so they are erased last. An interrupted erasure can be repeated."""
    require(actor, Verb.ERASE, Thing.CALL)
    stored = find(person)
    found = stored.count()
    with change(actor) as edit:
        Erasure.objects.create(
            digest=encryption.fingerprint(stored.user),
            key_mark=_key_mark(),
            agent=stored.agent,
            calls_without_user=stored.without_user,
        )
        grants = list(stored.grants.select_related("connection"))
        stored.erase_all_but_calls(edit)
        if found.found:
            edit.record("end_user.erase", target=person.agent, after=dict(found))
    stored.erase_calls()
    if grants:
        revoke_at_providers(grants)
    return found


def repeat(erasures: Iterable[Erasure]) -> list[Erasure]:
    """After a restore, repeat the erasures that were made since the backup. `erasures` come from the replaced store.

    Returns those whose user cannot be found, because they were made under another secret key.
    """
    done = set(Erasure.objects.values_list("id", flat=True))
    if not (missing := [erasure for erasure in erasures if erasure.id not in done]):
        return []
    digests = {erasure.digest for erasure in missing}
    users = {digest: user for user in _every_user() if (digest := encryption.fingerprint(user)) in digests}
    with change(SYSTEM) as edit:
        for erasure in Erasure.objects.bulk_create(missing):
            stored = UserData(users.get(erasure.digest, ""), erasure.agent, erasure.calls_without_user)
            stored.erase_all_but_calls(edit)
            stored.erase_calls()
    return [erasure for erasure in missing if erasure.key_mark != _key_mark()]


def keep_erased(before: Call) -> None:
    """Call this after writing a late answer. If the row was a stub, it becomes one again, with the new status."""
    if before.precheck is None:  # Only a stub has no precheck.
        following_moves(partial(_leave_stub, before.id))


def _key_mark() -> str:
    return encryption.fingerprint("erasure")


def _is_searchable(user: str) -> bool:
    return len(user) >= (MIN_SEARCHED_DIGITS if user.isdecimal() else MIN_SEARCHED_CHARS)


@dataclass(frozen=True)
class UserData:
    """Everything that is stored about one end user."""

    user: str
    """Empty when an erasure is repeated and the id is no longer stored anywhere."""
    agent: str
    without_user: list[UUID]

    @property
    def grants(self) -> QuerySet[UserGrant]:
        return UserGrant.objects.filter(self._holding_their_grant)

    def count(self) -> Traces:
        return Traces(
            calls=Call.objects.filter(self._naming_them).count(),
            calls_without_user=len(self.without_user),
            chat_turns=Handover.objects.filter(self._naming_them).count(),
            temporary_skills=self._temporary_skills.count(),
            test_cases=self._test_cases.count(),
            evaluation_answers=self._trials.count(),
            pins=self._pins.count(),
            grants=self.grants.count(),
            audit_records=len(list(self._scrubbed_records())) + len(list(self._scrubbed_requests())),
        )

    def erase_all_but_calls(self, edit: Change) -> None:
        Handover.objects.filter(self._naming_them).delete()
        Memo.objects.filter(self._naming_them).delete()
        GrantLink.objects.filter(self._holding_their_grant).delete()
        self.grants.delete()
        audiences.forget(self.user)
        self._temporary_skills.delete()
        ReplayedCall.objects.filter(call__in=self._calls).delete()
        self._trials.delete()
        self._test_cases.delete()
        for rollout in self._pins:
            rollout.users = [pinned for pinned in rollout.users if pinned != self.user]
            rollout.save(update_fields=["users"])
            edit.save(rollout.skill)
        AuditRecord.objects.bulk_update(list(self._scrubbed_records()), ["before", "after"], batch_size=500)
        for request in self._scrubbed_requests():
            request.save(update_fields=["effects"])
            close(ChangeRequest.objects.filter(id=request.id), ChangeRequest.STALE)

    def erase_calls(self) -> None:
        """An action with an idempotency key leaves a stub, or the agent's retry would run it a second time."""
        keyed = Q(Exists(CallKey.objects.filter(call=OuterRef("id"))), is_action=True)
        pruning.remove(self._calls.exclude(keyed))
        for call_id in self._calls.filter(keyed).values_list("id", flat=True):
            following_moves(partial(_leave_stub, call_id))

    @property
    def _naming_them(self) -> Q:
        return Q(user=self.user) & _of_agent(self.agent) if self.user else Q(pk__in=[])

    @property
    def _holding_their_grant(self) -> Q:
        agents = Q(agent__name=self.agent) if self.agent else Q(agent__isnull=False)
        return Q(end_user=self.user) & agents

    @property
    def _calls(self) -> QuerySet[Call]:
        return Call.objects.filter(self._naming_them | Q(id__in=self.without_user))

    @property
    def _from_their_messages(self) -> Q:
        return self._naming_them | Q(Exists(self._calls.filter(id=OuterRef("call_id"))))

    @property
    def _test_cases(self) -> QuerySet[TestCase]:
        return TestCase.objects.filter(self._from_their_messages)

    @property
    def _trials(self) -> QuerySet[Trial]:
        return Trial.objects.filter(self._from_their_messages | Q(case__in=self._test_cases))

    @property
    def _temporary_skills(self) -> QuerySet[TemporarySkill]:
        joined = self._calls.filter(agent=OuterRef("agent"), conversation=OuterRef("conversation"))
        return TemporarySkill.objects.filter(Exists(joined))

    @property
    def _pins(self) -> QuerySet[Rollout]:
        return Rollout.objects.filter(users__contains=[self.user]).select_related("skill")

    def _scrubbed_records(self) -> Iterator[AuditRecord]:
        """The audit records that name the user, with the name taken out. What was done, and by whom, stays."""
        for record in _records_with(jsontext.dumps(self.user)) if self.user else ():
            sides = [record.before, record.after]
            record.before, record.after = scrubbed = [_with_pin_erased(self.user, side) for side in sides]
            if scrubbed != sides:
                yield record

    def _scrubbed_requests(self) -> Iterator[ChangeRequest]:
        """The change requests in which a rollout pins the user, with the name taken out."""
        for request in _requests_with(jsontext.dumps(self.user)) if self.user else ():
            if (scrubbed := _with_pin_erased(self.user, request.effects)) != request.effects:
                request.effects = scrubbed
                yield request


def find(person: EndUser) -> UserData:
    check_agents([person.agent] if person.agent else [], "agent")
    # Spell the id as Postgres stores it, since it is also compared and hashed in Python.
    user = jsontext.storable(person.user)
    of_agent = Call.objects.filter(_of_agent(person.agent))
    ids = set(_in_conversations_of(user, of_agent).values_list("id", flat=True))
    if person.search_text and _is_searchable(user):
        ids.update(of_agent.filter(_mentioning(user), user="").values_list("id", flat=True))
    return UserData(user, person.agent, sorted(queries.with_workflows(ids)))


def _leave_stub(call_id: UUID) -> None:
    Attachment.objects.filter(call=call_id).delete()
    LongCall.objects.filter(call=call_id).delete()
    for kept in Call.objects.select_for_update().filter(id=call_id).values(*_STUB_COLUMNS):
        if ending := _UNFINISHED.get(kept["status"]):
            kept |= {"status": ending[0], "error_code": ending[1], "finished_at": timezone.now()}
        error = CallError(kept["error_code"], _NO_DETAILS).body() if kept["error_code"] else None
        Call(**kept, error=error, notes=[_NO_DETAILS]).save(force_update=True)


def _of_agent(agent: str) -> Q:
    return Q(agent=agent) if agent else Q()


def _in_conversations_of(user: str, calls: QuerySet[Call]) -> QuerySet[Call]:
    """The calls without a user in the conversations where this user, and no other, was named."""
    same_conversation = Call.objects.filter(agent=OuterRef("agent"), conversation=OuterRef("conversation"))
    joined = calls.filter(user=user).exclude(conversation="").values("conversation")
    candidates = calls.filter(user="", conversation__in=joined).exclude(conversation="")
    return candidates.filter(
        Exists(same_conversation.filter(user=user)), ~Exists(same_conversation.exclude(user__in=["", user]))
    )


def _mentioning(user: str) -> Q:
    """Matches only the whole id. C1001 is not found in C10012 or C1001-2, but it is found in 客户C1001的订单."""
    whole = rf"(?<![A-Za-z0-9][._@-]?){re.escape(user)}(?![._@-]?[A-Za-z0-9])"
    tests = (Q((f"{column}__contains", user), (f"{column}__regex", whole)) for column in TEXT_COLUMNS)
    return Q(*tests, _connector=Q.OR)


def _every_user() -> Iterator[str]:
    for model in (Call, Handover, Memo, TestCase, Trial):
        yield from model.objects.exclude(user="").values_list("user", flat=True).distinct().iterator()
    yield from GrantLink.objects.exclude(agent=None).values_list("end_user", flat=True)
    yield from chain.from_iterable(Rollout.objects.values_list("users", flat=True))
    for record in _records_with('"users"'):
        yield from chain(_pinned_in(record.before), _pinned_in(record.after))
    for request in _requests_with('"users"'):
        yield from _pinned_in(request.effects)


def _requests_with(text: str) -> QuerySet[ChangeRequest]:
    return ChangeRequest.objects.alias(shown=Cast("effects", TextField())).filter(shown__contains=text)


def _records_with(text: str) -> QuerySet[AuditRecord]:
    records = AuditRecord.objects.alias(old=Cast("before", TextField()), new=Cast("after", TextField()))
    return records.filter(Q(old__contains=text) | Q(new__contains=text))


def _pinned_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _pinned_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _pinned_in(item, key)
    elif isinstance(value, str) and key == "users":
        yield value


def _with_pin_erased(user: str, value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_pin_erased(user, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_pin_erased(user, item, key) for item in value]
    return ERASED if value == user and key == "users" else value
