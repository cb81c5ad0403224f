from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from console.terminal import files
from console.terminal.output import print_lines
from console.terminal.store import Answer, Failed, Store
from skills_app.core.values import jsontext

HELP = "Import skills from a folder, a zip, SKILL.md, tool JSON, OpenAPI or an MCP server."
_FIELDS = ("connection", "dry_run", "publish", "only", "queries", "base_path", "team")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, metavar="PATH", help="leave it out to import an MCP connection's tools")
    add("--connection", default="", metavar="NAME", help="what runs OpenAPI operations and MCP tools")
    add("--dry-run", action="store_true", help="say what would change, and change nothing")
    add("--publish", action="store_true", help="publish the versions that changed files make")
    add("--only", action="append", metavar="NAME", help="import only this skill; repeatable, and * matches")
    only_reads = "this POST or MCP tool only reads; as --only"
    add("--query", dest="queries", action="append", default=[], metavar="NAME", help=only_reads)
    add("--team", metavar="NAME", help="the team to import into, if there are several")
    add("--base-path", metavar="PATH", help="what OpenAPI paths start with, in place of the document's; / for none")
    add("--encoding", default="", metavar="NAME", help="of files that are not UTF-8, UTF-16 or GBK, such as big5")
    add("--json", action="store_true", help="print the report as the management API answers it")


def run(store: Store, options: Namespace) -> int:
    if options.path is None and not options.connection:
        raise Failed("Give a PATH, or the --connection of an MCP server.", returncode=2)
    tree = files.read(options.path, options.encoding) if options.path else None
    report = store.import_files(tree, {field: getattr(options, field) for field in _FIELDS})
    if options.json:
        print(jsontext.dumps(report))
    else:
        print_lines(_in_words(report, options.dry_run))
    if report["held_back"]:
        raise Failed(f"Not published: {', '.join(report['held_back'])}.")
    if not (report["created"] or report["updated"] or report["unchanged"] or report["waiting"]):
        raise Failed("Nothing was imported.")
    return 0


def _in_words(report: Answer, dry_run: bool) -> Iterator[str]:
    yield from (f"created    {name}" for name in report["created"])
    for skill in report["skills"]:
        if skill["outcome"] == "updated":
            version = f" v{skill['version']}" if skill["version"] else ""
            yield f"updated    {skill['name']}{version}: {', '.join(change['field'] for change in skill['changes'])}"
    yield from (f"published  {name}" for name in report["published"])
    yield from (f"waiting    {name}" for name in report["waiting"])
    yield from (f"agent      {name}, created without a key" for name in report["agents"])
    yield from (f"warning    {note['source']}: {note['reason']}" for note in report["warnings"])
    yield from (f"skipped    {note['source']}: {note['reason']}" for note in report["skipped"])
    yield ", ".join(f"{len(report[key])} {key}" for key in ("created", "updated", "unchanged", "skipped")) + "."
    if report["change_request"]:
        yield f"What is waiting needs review, as change request {report['change_request']['id']}. No agent gets it yet."
    if dry_run:
        yield "This was a dry run: nothing was changed."
    elif set(report["updated"]) - {*report["published"], *report["held_back"], *report["waiting"]}:
        yield "New versions are not live yet. Release them in the console, or run again with --publish."
