"""Imports that last longer than one request: a preview that waits to be confirmed, or a run in the background."""

import logging
from dataclasses import asdict, replace
from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from agents_app.models.imports import Import
from agents_app.sync.items import Options
from agents_app.sync.reports import CUT_SHORT, packed, with_notes
from agents_app.sync.running import run_import, with_team
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.lookup import user_as_of
from skills_app.accounts.policy import Verb
from skills_app.core.errors import Conflict, Refusal
from skills_app.core.text import Text
from skills_app.files.tools.mcp_servers import read_servers
from skills_app.files.trees import Tree, from_upload

log = logging.getLogger(__name__)

KEEP_PREVIEWS = timedelta(days=1)
KEEP_RESULTS = timedelta(days=30)
_SEALED = b"\0sealed\0"


def preview(actor: Actor, filename: str, content: bytes, options: Options) -> Import:
    options = with_team(actor, options)
    # Plan as if publishing, so that the preview also shows versions that an earlier import left unpublished.
    tree = from_upload(filename, content, options.encoding)
    report = run_import(actor, tree, replace(options, publish=True), dry_run=True)
    return _create(actor, filename, content, options, report=with_notes(report, packed))


def enqueue(actor: Actor, filename: str, content: bytes, options: Options) -> Import:
    """Store a waiting import. The caller then starts `run`, in this process or on a worker."""
    return _create(actor, filename, content, with_team(actor, options), status=Import.WAITING)


def confirm(actor: Actor, job: Import, options: Options) -> None:
    """Turn a preview into a waiting import, once only. The caller then starts `run`."""
    policy.require(actor, Verb.CHANGE, job)
    waiting = {"status": Import.WAITING, "updated_at": timezone.now()}
    if not Import.objects.filter(id=job.id, status=Import.PREVIEWED).update(
        actor=actor.name, options=_stored(actor, replace(options, team=job.team_id)), **waiting
    ):
        raise Conflict(Text("This import has already been started."))


def run(job_id: UUID | str) -> None:
    """Run a waiting import as the person who asked for it. A second call does nothing, unless the first has died."""
    row = Import.objects.filter(id=job_id)

    def update(**fields: object) -> None:
        row.update(updated_at=timezone.now(), **fields)

    abandoned = Q(status=Import.RUNNING, updated_at__lt=timezone.now() - Import.ABANDONED_AFTER)
    unclaimed = row.filter(Q(status=Import.WAITING) | abandoned)
    job = unclaimed.first()
    if job is None or not unclaimed.update(status=Import.RUNNING, updated_at=timezone.now()):
        return
    try:
        options = Options(**job.options)
        tree = from_upload(job.filename, _unsealed(bytes(job.content)), options.encoding)
        report = run_import(
            Actor.of(user_as_of(job.actor, job.updated_at)).limited_to(**options.limits),
            tree,
            options,
            progress=lambda done, total: update(done=done, total=total),
        )
    except Refusal as refusal:
        update(status=Import.FAILED, content=b"", problem=packed(refusal.message))
    except Exception:
        log.exception("An import failed")
        update(status=Import.FAILED, content=b"", problem=packed(CUT_SHORT))
    else:
        update(status=Import.DONE, content=b"", report=with_notes(report, packed))


def _stored(actor: Actor, options: Options) -> dict[str, object]:
    return asdict(replace(options, limits=dict(actor.limits)))


def _sealed(filename: str, content: bytes, options: Options) -> bytes:
    """A file of MCP servers holds their secrets, so it waits encrypted."""
    if not read_servers(Tree("", {filename: content}, single_file=True, encoding=options.encoding)):
        return content
    return _SEALED + encryption.seal(content.hex()).encode()


def _unsealed(stored: bytes) -> bytes:
    if not stored.startswith(_SEALED):
        return stored
    return bytes.fromhex(encryption.unseal(stored.removeprefix(_SEALED).decode()))


def _create(actor: Actor, filename: str, content: bytes, options: Options, **fields: object) -> Import:
    now, content = timezone.now(), _sealed(filename, content, options)
    unused = Q(status=Import.PREVIEWED, updated_at__lt=now - KEEP_PREVIEWS)
    Import.objects.filter(unused | Q(updated_at__lt=now - KEEP_RESULTS)).delete()
    return Import.objects.create(
        actor=actor.name,
        team_id=options.team,
        filename=filename,
        content=content,
        options=_stored(actor, options),
        **fields,
    )
