import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.terminal import folder_options
from console.terminal.output import print_lines
from console.terminal.store import Failed, Store

HELP = "Run the test cases, and exit 1 on a regression or 2 if they cannot tell."
REGRESSED, UNDECIDED = 1, 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("skill", nargs="?", help="by default, every skill that has test cases")
    parser.add_argument("--version", type=int, metavar="N", help="by default the newest")
    parser.add_argument("--folder", type=Path, metavar="DIR", help="judge the versions that apply DIR would release")
    parser.add_argument("--force", action="store_true", help="with --folder: those that apply --force would release")
    parser.add_argument("--encoding", default="", metavar="NAME", help="with --folder: as for apply")
    parser.add_argument("--connection", help="a model connection; by default the one last used, or an agent's")
    parser.add_argument("--model", default="")
    parser.add_argument("--routing-only", dest="connection", action="store_const", const="", help="ask no model")


def run(store: Store, options: Namespace) -> int:
    if options.version is not None and not options.skill:
        raise Failed("Name the skill that --version belongs to.")
    versions = _versions_to_release(store, options) if options.folder else _chosen_versions(store, options)
    verdicts = []
    for name, version in versions.items():
        report = store.evaluate(name, {"version": version, "connection": options.connection, "model": options.model})
        print_lines(report["lines"])
        verdicts.append(report["verdict"])
    if "regressed" in verdicts:
        print(f"agent-skills: {verdicts.count('regressed')} of {len(verdicts)} regressed.", file=sys.stderr)
        return REGRESSED
    if undecided := len(verdicts) - verdicts.count("passed"):
        raise Failed(f"{undecided} of {len(verdicts)} could not be decided.", UNDECIDED)
    return 0


def _chosen_versions(store: Store, options: Namespace) -> dict[str, int | None]:
    if names := [options.skill] if options.skill else store.tested_skills():
        return dict.fromkeys(names, options.version)
    raise Failed("No skill has test cases.")


def _versions_to_release(store: Store, options: Namespace) -> dict[str, int | None]:
    """The versions that applying the folder would release, for the skills that have test cases.

    A skill's newest version is no substitute. It may be a bad one that was reverted, and would then fail every later
    run.
    """
    if options.skill:
        raise Failed("Give a skill or --folder, and not both.")
    changes = store.plan(*folder_options.read(options))["changes"]
    releases = {change["name"]: change["release"] for change in changes if change["release"]}
    if unsaved := [name for name, release in releases.items() if not release["saved"]]:
        raise Failed(f"The folder's version of {unsaved[0]} is not saved yet. Run apply --drafts first.")
    tested = set(store.tested_skills())
    if not releases:
        print("The folder releases no new version, so there is nothing to evaluate.")
    elif untested := [name for name in releases if name not in tested]:
        print_lines(f"{name} has no test cases, so it is not evaluated." for name in untested)
    return {name: release["version"] for name, release in releases.items() if name in tested}
