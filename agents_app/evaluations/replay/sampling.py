"""Which calls a replay takes, and what is known of each."""

from collections import defaultdict
from itertools import chain, islice, zip_longest
from uuid import UUID

from django.db.migrations.recorder import MigrationRecorder
from django.db.models import QuerySet, TextField
from django.db.models.functions import MD5, Cast, Left

from agents_app.evaluations.lookup import cases_of_team
from agents_app.models import Call, ReplayedCall, TestCase, recency
from agents_app.snapshot.tools import load_tool
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, REFUSED, Caller
from skills_app.core.replay.samples import WHOLE_CONTEXT, Sample, from_log
from skills_app.core.values import jsontext
from skills_app.models import Version

LATEST_CALLS = 1000
MAX_CALLS = 50
MAX_CASES = 20
_READ_CHARS = 2000


def choose(version: Version, baseline: Version | None) -> list[ReplayedCall]:
    logged = _logged(version.skill.name)
    if baseline is None:  # With no live version to compare with, a refused call would wrongly look broken.
        logged = logged.exclude(status__in=REFUSED)
    calls = [ReplayedCall(call_id=call_id) for call_id in _varied(logged)]
    return calls + [ReplayedCall(case=case) for case in _cases(version)]


def sample_of(replayed: ReplayedCall) -> Sample:
    if case := replayed.case:
        return Sample(Caller(case.agent, case.user), jsontext.dumps(case.arguments or {}), is_test_case=True)
    call = replayed.call
    assert call is not None
    called = load_tool(call.skill, call.version or 0)
    caller, bind = Caller(call.agent, call.user, call.conversation), called.definition.bind if called else {}
    context_keys = call.context_keys or ([] if _logs_context_keys(call) else [WHOLE_CONTEXT])
    return from_log(caller, call.raw_arguments, context_keys, bind, jsontext.loads(call.arguments or "null"))


def _logs_context_keys(call: Call) -> bool:
    """Whether the log had this column when the call was made. An earlier call may have sent any context."""
    added = MigrationRecorder.Migration.objects.filter(app="agents_app", name="0003_call_columns")
    return added.filter(applied__lte=call.at).exists()


def _logged(skill: str) -> QuerySet[Call]:
    """The calls that agents made and that reached a version. An erased one has no precheck."""
    calls = Call.objects.filter(skill=skill, version__gt=0, attempt_of=None, precheck__isnull=False)
    return recency.newest_first(calls.exclude(channel__in=EXPERIMENT_CHANNELS))


def _varied(logged: QuerySet[Call]) -> list[UUID]:
    """The latest distinct calls, chosen for variety, so that a busy agent does not crowd out a quiet one.

    Calls are grouped by agent, status, context keys and argument names. One is taken from each group in turn.
    """
    brief = Cast("context_keys", TextField()), Left("raw_arguments", _READ_CHARS), MD5("raw_arguments")
    rows = logged.values_list("id", "agent", "user", "status", *brief)
    kinds: defaultdict[object, dict[object, UUID]] = defaultdict(dict)
    for call_id, agent, user, status, context_keys, start, digest in rows[:LATEST_CALLS]:
        arguments = jsontext.json_or_text(start)
        names = frozenset(arguments) if isinstance(arguments, dict) else None
        kinds[agent, status, context_keys, names].setdefault((user, digest), call_id)
    in_turn = chain.from_iterable(zip_longest(*(calls.values() for calls in kinds.values())))
    return list(islice(filter(None, in_turn), MAX_CALLS))


def _cases(version: Version) -> list[TestCase]:
    """The latest test cases with distinct arguments. Those with none are used only if the skill takes none."""
    cases = cases_of_team(version.skill.team_id).filter(skill=version.skill.name).order_by("-id")
    if version.definition.visible_parameters.get("properties"):
        cases = cases.filter(arguments__isnull=False)
    return list({case.arguments_text: case for case in cases[:LATEST_CALLS]}.values())[:MAX_CASES]
