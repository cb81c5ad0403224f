from celery import shared_task

from agents_app.sync import jobs, upstream


@shared_task
def run_import(job_id: str) -> None:
    jobs.run(job_id)


@shared_task
def check_upstreams() -> None:
    upstream.check_all()
