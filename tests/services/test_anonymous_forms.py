"""What visitors who are not signed in leave in the store is limited."""

import pytest
from django.db.models import F
from django.test import Client

from console import submissions
from console.models import Submission


@pytest.fixture
def visitor():
    Submission.objects.all().delete()
    return Client(headers={"host": "localhost"})


def choose_language(visitor, attempt):
    return visitor.post("/language", {"language": "zh-hans", "attempt": attempt}).cookies["django_language"].value


def test_forms_still_work_past_the_limit_and_leave_no_more_rows(visitor, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_ANONYMOUS", 3)
    assert {choose_language(visitor, attempt) for attempt in [*range(6), 0, 5]} == {"zh-hans"}
    assert Submission.objects.count() == 3
    assert not submissions.is_first(Submission.objects.first().fingerprint)
    assert [submissions.is_first("signed in") for _ in range(2)] == [True, False]


def test_their_rows_go_after_ten_minutes_and_those_of_people_stay(visitor):
    choose_language(visitor, 1)
    submissions.is_first("signed in")
    submissions.forget_old()
    assert Submission.objects.count() == 2
    Submission.objects.update(at=F("at") - submissions.ANSWER_LIFETIME)
    submissions.forget_old()
    assert [row.fingerprint for row in Submission.objects.all()] == ["signed in"]


def test_a_large_answer_is_not_kept(visitor):
    assert "x" * 100_000 in visitor.post("/sign-in", {"username": "x" * 100_000}).text
    assert [(row.finished, row.sealed_answer) for row in Submission.objects.all()] == [(True, "")]
