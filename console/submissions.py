"""The record of the forms that the console has received, with which console/web/forms/once.py spots a repeat."""

import time
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models.functions import Now

from console.models import Submission

ANSWER_LIFETIME = timedelta(minutes=10)
_WAIT_S = 60

# Anyone can send the forms that need no sign-in, so what they leave behind is limited. Past the limit such a form
# still works, but a repeat of it goes unnoticed. That is harmless for signing in or choosing a language.
MAX_ANONYMOUS = 1000
MAX_ANONYMOUS_ANSWER_CHARS = 64 * 1024
ANONYMOUS = "anonymous:"
"""Starts the fingerprint of a form that was sent by someone who is not signed in."""


def is_first(fingerprint: str) -> bool:
    """Record a form, and say whether it is new."""
    if fingerprint.startswith(ANONYMOUS):
        anonymous = Submission.objects.filter(fingerprint__startswith=ANONYMOUS)
        if anonymous.count() >= MAX_ANONYMOUS:
            return not anonymous.filter(fingerprint=fingerprint).exists()
    return Submission.objects.get_or_create(fingerprint=fingerprint)[1]


def keep_answer(fingerprint: str, sealed_answer: str) -> None:
    submission = Submission.objects.filter(fingerprint=fingerprint)
    too_large = fingerprint.startswith(ANONYMOUS) and len(sealed_answer) > MAX_ANONYMOUS_ANSWER_CHARS
    submission.update(finished=True, sealed_answer="" if too_large else sealed_answer)


def first_answer(fingerprint: str) -> str:
    """Wait until the first copy of the form has been answered. The result is empty if that answer is not kept."""
    give_up = time.monotonic() + _WAIT_S
    while submission := Submission.objects.filter(fingerprint=fingerprint).first():
        if submission.finished or time.monotonic() > give_up:
            return submission.sealed_answer
        connection.close()  # This returns it to the pool, where the first request may be waiting for one.
        time.sleep(0.1)
    return ""


def forget_old() -> None:
    """Delete stored answers soon, since one may show a new key. Keep fingerprints for as long as a session lasts."""
    Submission.objects.filter(at__lt=Now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    old = Submission.objects.filter(at__lt=Now() - ANSWER_LIFETIME)
    old.filter(fingerprint__startswith=ANONYMOUS).delete()
    old.exclude(sealed_answer="").update(sealed_answer="")
