from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import transaction
from django.utils import timezone

from agents_app.models import Agent, Erasure
from console.server.backups import backup, restore
from console.server.postgres.database import schema_lock
from console.server.secret_key import key_check, lost_key
from skills_app.models import Connection, Skill


class Command(BaseCommand):
    help = "Replace the whole store with a backup. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--accept-key", action="store_true", help="go on although the backup's key is lost")

    def handle(self, *, file: Path, accept_key: bool, **options: Any) -> None:
        with schema_lock(), restore.opened(file) as (archive, manifest):
            other_key = manifest.key_mark not in (None, key_check.mark())
            if other_key and not accept_key:
                raise CommandError(
                    f"The backup was made with another secret key than the one in {key_check.whereabouts()}. "
                    "Put that key there. If it is lost, add --accept-key, and then enter each connection's secrets "
                    "again. Nothing was changed."
                )
            with restore.staged(archive, manifest) as tables:
                self._keep_present_store()
                with transaction.atomic():
                    unrepeated = restore.replace_store(tables)
                    if other_key:
                        self.stdout.write(lost_key.start_afresh())
        self.stdout.write(f"Restored the store of {manifest.made_at:%Y-%m-%d %H:%M} UTC. Held calls have expired.")
        if unrepeated:
            self.stderr.write(_erase_again(unrepeated))

    def _keep_present_store(self) -> None:
        if any(model.objects.exists() for model in (Skill, Agent, Connection)):
            kept = settings.HOME / f"before-restore-{timezone.now():%Y%m%d-%H%M%S-%f}.zip"
            backup.write(kept)
            self.stdout.write(f"The store as it was is kept in {kept}")


def _erase_again(erasures: list[Erasure]) -> str:
    lines = sorted(f"  {each.at:%Y-%m-%d %H:%M} UTC, for {each.agent or 'every agent'}" for each in erasures)
    advice = (
        "These erasures were made under another secret key, so they could not be repeated. "
        "The backup may have brought back their end users' data. Erase those users again:"
    )
    return "\n".join([advice, *lines])
