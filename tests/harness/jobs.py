SEND = """
from console import celery
celery.load_tasks()
job = celery.beat_schedule()[{name!r}]
celery.scheduled.apply_async(job["args"], queue=job["options"]["queue"])
"""


def send_job(server, name):
    """Give the server's worker a regular job now, as the scheduler would do later."""
    server.python(SEND.format(name=name))
