"""The console's own scheduled job."""

from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.db.models.functions import Now

from console.models import Submission

ANSWER_LIFETIME = timedelta(minutes=10)


@shared_task
def forget_submissions() -> None:
    """A form's answer may hold a new key, so it goes soon. That the form was sent is kept while a session lasts."""
    Submission.objects.filter(at__lt=Now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    Submission.objects.filter(at__lt=Now() - ANSWER_LIFETIME).exclude(sealed_answer="").update(sealed_answer="")
