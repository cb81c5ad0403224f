"""Imports that outlast a request: a preview that waits for its confirmation, and a long run with progress."""

import logging
from dataclasses import asdict, replace
from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from agents_app.models.imports import Import
from agents_app.sync.items import Options
from agents_app.sync.reports import Report, packed, unpacked, with_notes
from agents_app.sync.running import run_import
from skills_app.accounts.actor import Actor
from skills_app.accounts.lookup import find_user
from skills_app.core.errors import Conflict, NotFound, Refusal
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.files.trees import from_upload

log = logging.getLogger(__name__)

KEEP_PREVIEWS = timedelta(days=1)
KEEP_RESULTS = timedelta(days=30)
_PRESUMED_DEAD = timedelta(minutes=2)


def preview(actor: Actor, filename: str, content: bytes, options: Options) -> Import:
    # As if publishing, so that versions which an earlier import left unpublished are shown too.
    report = run_import(actor, from_upload(filename, content), replace(options, publish=True), dry_run=True)
    return _create(actor, filename, content, options, report=with_notes(report, packed))


def enqueue(actor: Actor, filename: str, content: bytes, options: Options) -> Import:
    """The caller starts `run`, here or on a worker."""
    return _create(actor, filename, content, options, status=Import.WAITING)


def confirm(job: Import, actor: Actor, options: Options) -> None:
    """The caller starts `run`. A second click changes nothing."""
    waiting = {"status": Import.WAITING, "updated_at": timezone.now()}
    if not Import.objects.filter(id=job.id, status=Import.PREVIEWED).update(
        actor=actor.name, options=asdict(options), **waiting
    ):
        raise Conflict(Text("This import has already been started."))


def run(job_id: UUID | str) -> None:
    """Safe to deliver twice: a second run starts only when the first has shown no sign of life."""
    row = Import.objects.filter(id=job_id)

    def update(**fields: object) -> None:
        row.update(updated_at=timezone.now(), **fields)

    abandoned = Q(status=Import.RUNNING, updated_at__lt=timezone.now() - _PRESUMED_DEAD)
    if not row.filter(Q(status=Import.WAITING) | abandoned).update(status=Import.RUNNING, updated_at=timezone.now()):
        return
    job = row.get()
    try:
        tree = from_upload(job.filename, bytes(job.content))
        report = run_import(
            Actor.of(find_user(job.actor)),
            tree,
            Options(**job.options),
            progress=lambda done, total: update(done=done, total=total),
        )
    except Refusal as refusal:
        update(status=Import.FAILED, content=b"", problem=packed(refusal.message))
    except Exception:
        log.exception("An import failed")
        update(status=Import.FAILED, content=b"", problem=packed(_cut_short()))
    else:
        update(status=Import.DONE, content=b"", report=with_notes(report, packed))


def get_import(job_id: UUID) -> Import:
    job = Import.objects.defer("content").filter(id=job_id).first()
    if job is None:
        raise NotFound(Text("There is no such import. A preview is kept for a day."))
    if job.status == Import.RUNNING and job.updated_at < timezone.now() - _PRESUMED_DEAD:
        job.status, job.problem = Import.FAILED, packed(_cut_short())
    return job


def report_of_job(job: Import) -> Report | None:
    return with_notes(job.report, unpacked) if job.report and job.status in (Import.PREVIEWED, Import.DONE) else None


def _cut_short() -> Text:
    return Text("The import was cut short. What arrived is kept; import the file again for the rest.")


def _create(actor: Actor, filename: str, content: bytes, options: Options, **fields: object) -> Import:
    now = timezone.now()
    unused = Q(status=Import.PREVIEWED, updated_at__lt=now - KEEP_PREVIEWS)
    Import.objects.filter(unused | Q(updated_at__lt=now - KEEP_RESULTS)).delete()
    return Import.objects.create(
        actor=actor.name, filename=storable(filename), content=content, options=asdict(options), **fields
    )
