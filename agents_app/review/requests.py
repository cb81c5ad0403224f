"""Asking for review, and approving, declining or withdrawing a change request."""

from dataclasses import replace
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.models import ChangeRequest
from agents_app.releases import gate
from agents_app.review.checkpoint import close
from agents_app.review.selectors import get_request, is_author
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.lookup import user_as_of
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.review import Approval, NeedsReview
from skills_app.changes.transaction import Scope, Stale, change
from skills_app.changes.write_lock import writers_turn
from skills_app.core.errors import Conflict, Forbidden, Refusal
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.notifications.events import CHANGE_WAITING
from skills_app.notifications.outbox import notify

MAX_NAMED = 5

_AUDITED = {
    ChangeRequest.APPROVED: "change.approve",
    ChangeRequest.DECLINED: "change.decline",
    ChangeRequest.WITHDRAWN: "change.withdraw",
}
_ALREADY = {
    ChangeRequest.APPROVED: Text("This request has already been approved."),
    ChangeRequest.DECLINED: Text("This request has already been declined."),
    ChangeRequest.WITHDRAWN: Text("This request has been withdrawn."),
}


class Verdict(Strict):
    approve: bool
    note: str = Field("", max_length=2000)


def submit(actor: Actor, needed: NeedsReview) -> ChangeRequest:
    """Store the request. Asking again for the same thing gives the request that already waits."""
    with change(actor, Scope.SKILLS) as edit:
        change_set = ChangeSet(writes=list(needed.writes)).pinned(actor)
        subjects = [effect["key"] for effect in needed.effects]
        author = {"author": actor.name, "author_kind": actor.kind}
        for earlier in ChangeRequest.objects.filter(status=ChangeRequest.WAITING, subjects=subjects, **author):
            if is_author(actor, earlier) and _holds(earlier, change_set):
                return earlier
        request = ChangeRequest.objects.create(
            teams=needed.teams,
            change_set=encryption.seal(change_set.data()),
            effects=needed.effects,
            subjects=subjects,
            author_limits=actor.limits,
            **author,
        )
        for team in needed.teams:
            names = [effect["name"] for effect in needed.effects if team in effect["teams"]]
            about = {"names": names[:MAX_NAMED], "count": len(names)}
            edit.record("change.request", team=team, target=str(request), after=about)
            notify(CHANGE_WAITING, {"change_request_id": request.id, "author": actor.name, **about}, team=team)
    return ChangeRequest.objects.get(id=request.id)


def decide(actor: Actor, request_id: int, verdict: Verdict) -> ChangeRequest:
    """Approving applies the change, as its author. If it would no longer do what it shows, the request goes stale."""
    with writers_turn():
        request = get_request(actor, request_id)
        _require_reviewer(actor, request, verdict.approve)
        _require_waiting(request)
        is_stale = verdict.approve and not _apply(actor, request)
        if is_stale:
            close(_row(request), ChangeRequest.STALE)
        else:
            _close(actor, request, ChangeRequest.APPROVED if verdict.approve else ChangeRequest.DECLINED, verdict.note)
    if is_stale:  # Raise outside the transaction, so that closing the request is not undone.
        raise _stale()
    return get_request(actor, request_id)


def withdraw(actor: Actor, request_id: int) -> ChangeRequest:
    with writers_turn():
        request = get_request(actor, request_id)
        policy.require(actor, Verb.CHANGE, Thing.CHANGE_REQUEST)
        if not is_author(actor, request):
            raise Forbidden(Text("Only its author can withdraw a request."), Text("Decline it instead."))
        _require_waiting(request)
        _close(actor, request, ChangeRequest.WITHDRAWN)
    return get_request(actor, request_id)


def prune_closed(kept_days: int) -> None:
    """The audit log still says who asked, who decided and what changed."""
    ChangeRequest.objects.filter(closed_at__lt=timezone.now() - timedelta(days=kept_days)).delete()


def _require_reviewer(actor: Actor, request: ChangeRequest, approves: bool) -> None:
    """An editor of any of its teams can decline it. Only an editor of all its teams can approve it."""
    if is_author(actor, request):
        raise Forbidden(Text("Someone else must decide your own request."), Text("You can withdraw it."))
    if actor.kind is not Kind.PERSON:
        raise Forbidden(Text("Only a person can decide a request."))
    policy.require(actor, Verb.DECIDE, Thing.CHANGE_REQUEST)
    rights = [policy.may(actor, Verb.DECIDE, Thing.CHANGE_REQUEST, team) for team in request.teams]
    if not (all(rights) if approves else any(rights)):
        raise Forbidden(Text("This needs an editor of each of: {names}.", names=", ".join(request.teams)))


def _require_waiting(request: ChangeRequest) -> None:
    if request.status == ChangeRequest.STALE:
        raise _stale()
    if not request.is_waiting:
        raise Conflict(_ALREADY[request.status], code="ALREADY_DECIDED")


def _stale() -> Stale:
    return Stale(
        Text("Things have changed since this request was made, so it was not applied."),
        Text("Its author can make the change again."),
    )


def _apply(reviewer: Actor, request: ChangeRequest) -> bool:
    """False if it can no longer be applied. A closed gate is raised instead, since an evaluation can open it again."""
    approval = Approval(request.id, reviewer.name, request.effects, request.teams)
    try:
        change_set = _change_set(request)
        with change(_author(request), change_set.scope, approval) as edit:
            change_set.apply_in(edit)
    except gate.Closed:
        raise
    except Refusal:
        return False
    return True


def _author(request: ChangeRequest) -> Actor:
    """The author with the rights that they have now, within the limits of the token that they used."""
    if request.author_kind != Kind.PERSON:
        return Actor(Kind(request.author_kind), request.author)
    author = Actor.of(user_as_of(request.author, request.created_at))
    # Only a token can send code, so any code in the request came with one.
    return replace(author.limited_to(**request.author_limits), uses_token=True)


def _close(actor: Actor, request: ChangeRequest, status: str, note: str = "") -> None:
    with change(actor, Scope.SKILLS) as edit:
        close(_row(request), status, actor.name, note)
        for team in request.teams:
            edit.record(
                _AUDITED[status], team=team, target=str(request), after={"author": request.author, "note": note}
            )


def _change_set(request: ChangeRequest) -> ChangeSet:
    return ChangeSet.parse(encryption.unseal(request.change_set))


def _holds(request: ChangeRequest, change_set: ChangeSet) -> bool:
    try:
        return _change_set(request) == change_set
    except Refusal:  # It was stored under another secret key, or by another release.
        return False


def _row(request: ChangeRequest) -> QuerySet[ChangeRequest]:
    return ChangeRequest.objects.filter(id=request.id)
