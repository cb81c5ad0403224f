import sys
from argparse import ArgumentParser, Namespace

from console.terminal.output import print_lines
from console.terminal.store import Failed, Store

HELP = "Run the test cases, and exit 1 on a regression or 2 if they cannot tell."
REGRESSED, UNDECIDED = 1, 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("skill", nargs="?", help="by default, every skill that has test cases")
    parser.add_argument("--version", type=int, metavar="N", help="by default the newest")
    parser.add_argument("--connection", help="a model connection; by default the one last used, or an agent's")
    parser.add_argument("--model", default="")
    parser.add_argument("--routing-only", dest="connection", action="store_const", const="", help="ask no model")


def run(store: Store, options: Namespace) -> int:
    if options.version is not None and not options.skill:
        raise Failed("Name the skill that --version belongs to.")
    names = [options.skill] if options.skill else store.tested_skills()
    if not names:
        raise Failed("No skill has test cases.")
    verdicts = []
    for name in names:
        report = store.evaluate(name, {field: getattr(options, field) for field in ("version", "connection", "model")})
        print_lines(report["lines"])
        verdicts.append(report["verdict"])
    if "regressed" in verdicts:
        print(f"agent-skills: {verdicts.count('regressed')} of {len(names)} regressed.", file=sys.stderr)
        return REGRESSED
    if undecided := len(names) - verdicts.count("passed"):
        raise Failed(f"{undecided} of {len(names)} could not be decided.", UNDECIDED)
    return 0
