from argparse import ArgumentParser, Namespace

from console.terminal.store import Store

HELP = "Print a new key for an agent. Its older keys keep working for a day."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT")


def run(store: Store, options: Namespace) -> int:
    print(store.new_key(options.agent))
    return 0
