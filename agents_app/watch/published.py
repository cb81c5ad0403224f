"""Rolls back a published version that has never succeeded, once the earlier one is proved to work.

The web workers gather the proof: see `pipeline/rollouts/second_opinion.py`.
"""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents_app.models import Call, Pair, Watch
from agents_app.releases import publishing
from agents_app.watch.log import MISSING_CONTEXT, agents_calls, commonest_error, end_user
from skills_app.accounts.actor import GUARD
from skills_app.changes.transaction import Scope, change
from skills_app.core.calls.vocabulary import UNFINISHED, Status
from skills_app.core.errors import Invalid
from skills_app.core.watch import proof
from skills_app.notifications.events import PUBLISH_ROLLBACK
from skills_app.notifications.outbox import notify
from skills_app.skills.lookup import version_numbered
from skills_app.skills.references import References

MAX_PROOFS = 200
# To learn who else uses a skill, its latest calls are read: at most this many, and at most this old.
USERS_FROM_CALLS, USERS_FROM = 200, timedelta(days=7)


def watch_publishes() -> None:
    """Only watches with proof are read, since one import can start thousands."""
    Watch.objects.filter(Q(started_at__lt=timezone.now() - Watch.LASTS) | Q(skill__archived=True)).delete()
    proofs = Pair.objects.filter(
        skill=OuterRef("skill__name"), version=OuterRef("version__number"), at__gt=OuterRef("started_at"), live_ok=True
    )
    for watch in _watches().filter(Exists(proofs)):
        if is_open(watch.id) and (proved := _proved_calls(watch)):
            _roll_back(watch, proved)


def is_open(watch_id: int) -> bool:
    """Whether the version is still watched. The watch ends here if a call of it has succeeded."""
    watch = _watches().filter(id=watch_id).first()
    if watch and has_worked(watch):
        watch.delete()
        return False
    return watch is not None and watch.ends_at > timezone.now()


def has_worked(watch: Watch) -> bool:
    return _calls(watch).filter(status=Status.OK).exists() or _pairs(watch).filter(candidate_ok=True).exists()


def _watches() -> QuerySet[Watch]:
    return Watch.objects.select_related("skill", "version", "earlier").defer("version__data", "earlier__data")


def _calls(watch: Watch) -> QuerySet[Call]:
    return agents_calls(watch.skill.name, watch.started_at).filter(version=watch.version.number)


def _pairs(watch: Watch) -> QuerySet[Pair]:
    return Pair.objects.filter(skill=watch.skill.name, version=watch.version.number, at__gt=watch.started_at)


def _proved_calls(watch: Watch) -> list[Call]:
    """The calls that prove the case for a rollback. Empty if they are not enough yet."""
    now, pairs = timezone.now(), _pairs(watch).filter(live_ok=True)
    # Read both the earliest proofs, which are old enough to count, and the latest, which may be from new users.
    kinds = {
        call: kind
        for order in ("at", "-at")
        for call, kind in pairs.order_by(order).values_list("call", "kind")[:MAX_PROOFS]
    }
    calls = Call.objects.filter(id__in=kinds).only("at", "user", "conversation", "error_code", "error").order_by("id")
    # A failure often ends sooner than a success. So a proof counts only when every earlier call has ended.
    if waited_for := _calls(watch).filter(status__in=UNFINISHED).values_list("id", flat=True).last():
        calls = calls.filter(id__lt=waited_for)
    proofs = [
        proof.Proof(
            end_user(call),
            is_correctable=kinds[call.id] == Pair.PRECHECK and call.error_code != MISSING_CONTEXT,
            age_s=(now - call.at).total_seconds(),
        )
        for call in calls
    ]
    served = agents_calls(watch.skill.name, now - USERS_FROM).filter(status=Status.OK).only("user", "conversation")
    return list(calls) if proof.is_enough(proofs, set(map(end_user, served[:USERS_FROM_CALLS]))) else []


def _roll_back(watched: Watch, proved: list[Call]) -> None:
    try:
        with change(GUARD, Scope.SKILLS) as edit:
            # An operator may have published or rolled back since it was read, or a call may have succeeded.
            watch = _watches().filter(id=watched.id).first()
            if watch is None or has_worked(watch):
                return
            References().check_version(watch.earlier)
            evidence = {"error": commonest_error(proved)[0], "proofs": len(proved)}
            [(before, after)] = publishing.serve(edit, [version_numbered(watch.skill, watch.earlier.number)])
            edit.record(PUBLISH_ROLLBACK, skill=watch.skill.name, before=before, after=after | evidence)
            versions = {"version": watch.version.number, "restored": watch.earlier.number}
            notify(PUBLISH_ROLLBACK, {"skill": watch.skill.name, **versions, **evidence})
    except Invalid:  # The earlier version needs something that is gone. An alert still reports the failures.
        watched.delete()
