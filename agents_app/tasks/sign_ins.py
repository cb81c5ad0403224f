from celery import shared_task

from agents_app.agents.grants import links
from agents_app.agents.sign_in import lifecycle


@shared_task
def forget_sign_ins() -> None:
    lifecycle.forget_old()
    links.forget_expired()
