import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from agents_app.sync import export_store
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.core.values.user_files import Executable


class Command(BaseCommand):
    help = "Write the live skills to a folder, without secrets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR", help="where skills/ and config.yaml go")
        parser.add_argument("--replace", action="store_true", help="replace the skills/ and config.yaml in DIR")

    def handle(self, *, folder: Path, replace: bool, **options: Any) -> None:
        if not replace and any((folder / name).exists() for name in ("skills", "config.yaml")):
            raise CommandError(f"{folder} already has skills/ or config.yaml. Use --replace, or another folder.")
        files = export_store(COMMAND_LINE)
        if (folder / "skills").exists():
            # Otherwise the next import would take leftover files for parts of a skill.
            shutil.rmtree(folder / "skills")
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
            if isinstance(content, Executable):
                (folder / path).chmod(0o755)
        self.stdout.write(f"Exported {sum(path.endswith('/SKILL.md') for path in files)} skills to {folder}.")
