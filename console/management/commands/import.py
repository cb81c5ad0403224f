from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from agents_app.sync import Options, listed_tools, run_import
from agents_app.sync.reports import Report
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.core.errors import Refusal
from skills_app.core.values import jsontext
from skills_app.files.trees import from_disk, from_upload


class Command(BaseCommand):
    help = "Import skills from a folder, a zip, SKILL.md, tool JSON, OpenAPI or an MCP server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("path", nargs="?", type=Path, metavar="PATH", help="leave it out to import an MCP connection's tools")
        add("--connection", default="", metavar="NAME", help="what runs OpenAPI operations and MCP tools")
        add("--dry-run", action="store_true", help="say what would change, and change nothing")
        add("--publish", action="store_true", help="publish the versions that changed files make")
        add("--only", action="append", metavar="NAME", help="import only this skill; repeatable, and * matches")
        add("--query", action="append", default=[], metavar="NAME", help="this POST or MCP tool only reads; as --only")
        add("--base-path", metavar="PATH", help="what OpenAPI paths start with, in place of the document's; / for none")
        add("--encoding", default="", metavar="NAME", help="of files that are not UTF-8, UTF-16 or GBK, such as big5")
        add("--json", action="store_true", help="print the report as the management API answers it")

    def handle(self, *, path: Path | None, connection: str, dry_run: bool, **given: Any) -> None:
        if path is None and not connection:
            raise CommandError("Give a PATH, or the --connection of an MCP server.", returncode=2)
        options = Options(connection, given["base_path"], given["publish"], given["only"], given["query"])
        try:
            tree = from_disk(path, given["encoding"]) if path else from_upload(*listed_tools(COMMAND_LINE, connection))
            report = run_import(COMMAND_LINE, tree, options, dry_run=dry_run, progress=self._progress)
        except Refusal as refusal:
            advice = "" if refusal.action is type(refusal).action else f" {refusal.action}"
            raise CommandError(f"{refusal.message}{advice}") from None
        self.stdout.write(jsontext.dumps(report) if given["json"] else _in_words(report, dry_run))
        if report["held_back"]:
            raise CommandError(f"Not published: {', '.join(report['held_back'])}.")
        if not (report["created"] or report["updated"] or report["unchanged"]):
            raise CommandError("Nothing was imported.")

    def _progress(self, done: int, total: int) -> None:
        if self.stderr.isatty():
            self.stderr.write(f"\r{done} of {total}" if done < total else "\r\033[K", style_func=str, ending="")


def _in_words(report: Report, dry_run: bool) -> str:
    lines = [f"created    {name}" for name in report["created"]]
    for skill in report["skills"]:
        if skill["outcome"] == "updated":
            version = f" v{skill['version']}" if skill["version"] else ""
            lines.append(f"updated    {skill['name']}{version}: {', '.join(c['field'] for c in skill['changes'])}")
    lines += [f"published  {name}" for name in report["published"]]
    lines += [f"agent      {name}, created without a key" for name in report["agents"]]
    lines += [f"warning    {note['source']}: {note['reason']}" for note in report["warnings"]]
    lines += [f"skipped    {note['source']}: {note['reason']}" for note in report["skipped"]]
    lines.append(", ".join(f"{len(report[key])} {key}" for key in ("created", "updated", "unchanged", "skipped")) + ".")
    if dry_run:
        lines.append("This was a dry run: nothing was changed.")
    elif set(report["updated"]) - {*report["published"], *report["held_back"]}:
        lines.append("New versions are not live yet. Release them in the console, or run again with --publish.")
    # Names and text from the file are printed here, so control characters become spaces.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)
