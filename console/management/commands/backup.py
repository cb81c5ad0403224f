from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from console.server.backups import backup
from console.server.postgres.database import schema_lock
from console.server.secret_key import key_check


class Command(BaseCommand):
    help = "Write the whole store to one file. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        if not file.parent.is_dir():
            raise CommandError(f"The folder {file.parent} does not exist.")
        if file.exists() and not file.is_file():
            raise CommandError(f"{file} is not an ordinary file. Name one, such as store.zip.")
        with schema_lock():
            backup.write(file)
        self.stdout.write(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB).")
        self.stdout.write(
            "It leaves out the secret key, without which its connections' secrets cannot be read. "
            f"Keep a copy of {key_check.whereabouts()} in another place."
        )
