"""When two versions' runs of a call differ, and what a partly known call proves."""

import pytest

from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.definition.fields import Definition
from skills_app.core.replay.differences import describe, steady_differences
from skills_app.core.replay.judging import Run, judge
from skills_app.core.replay.samples import Sample

OK = Run(Status.OK, result=1, masked_result=1)
NOT_FOUND = Run(Status.FAILED, "DOWNSTREAM_ERROR")
DOWN = Run(Status.FAILED, "DOWNSTREAM_ERROR", fault=True)
REFUSED = Run(Status.REJECTED, "INVALID_ARGUMENTS")


@pytest.mark.parametrize(
    ("live", "candidate", "outcome", "reason"),
    [
        ([OK, OK], [NOT_FOUND, DOWN], "broken", None),
        ([NOT_FOUND], [DOWN], "broken", None),
        ([], [DOWN, DOWN], "broken", None),
        ([], [NOT_FOUND], "same", None),
        ([NOT_FOUND], [NOT_FOUND], "same", None),
        ([OK, OK], [DOWN, OK], "same", None),
        ([DOWN, DOWN], [OK, OK], "fixed", None),
        ([REFUSED], [NOT_FOUND], "changed", None),
        ([DOWN], [DOWN], "skipped", "outage"),
        ([OK, DOWN], [DOWN, DOWN], "skipped", "unsteady"),
    ],
)
def test_outcomes(live, candidate, outcome, reason):
    finding = judge(live, candidate)
    assert (finding.outcome, finding.reason) == (outcome, reason)


@pytest.mark.parametrize(
    ("live", "candidate", "found"),
    [
        ([{"at": 1, "n": 1}, {"at": 3, "n": 1}], [{"at": 2, "n": 2}, {"at": 4, "n": 2}], [("n",)]),
        ([{"at": 1}, {"at": 1}], [{"at": 1}, {"at": 2}], []),
        ([{"at": 1}, {"at": 3}], [{}, {}], [("at",)]),
        ([{"at": 1}, {"at": 3}], [{"at": "2"}, {"at": "4"}], [("at",)]),
        ([[1, 2, 3], [2, 1, 3]], [[3, 2, 1], [1, 3, 2]], []),
        ([{"n": 1, "b": 1}] * 2, [{"n": 1.0, "b": True}] * 2, [("b",)]),
        ([{"n": None}] * 2, [{}] * 2, [("n",)]),
    ],
)
def test_steady_differences(live, candidate, found):
    assert steady_differences(live, candidate) == found


def test_a_difference_names_nothing_inside_a_masked_value():
    results = [{"cards": {"6222": 1}}, {"cards": {"6222": 2}}]
    shown = describe(("cards", "6222"), results, [{"cards": "***"}] * 2)
    assert shown == {"path": "cards", "live": "***", "candidate": "***"}


@pytest.mark.parametrize(("sent", "code"), [(["limit"], None), (["role"], "MISSING_CONTEXT")])
def test_a_rule_refuses_only_if_its_key_is_not_sent(sent, code):
    rules = [{"check": "context.limit > 3", "message": "Too low."}]
    definition = Definition.model_validate({"name": "pay", "description": "Pays.", "rules": rules})
    error = Sample(Caller("agent"), "{}", sent).precheck(definition).error
    assert (error and error.code) == code
