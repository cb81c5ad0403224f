from argparse import Namespace

from console.terminal import folder_options
from console.terminal.store import Store

HELP = "Show what apply would change. Exit 0 if the store equals the folder, 2 if not, and 1 on an error."
DIFFERS = 2

add_arguments = folder_options.add_arguments


def run(store: Store, options: Namespace) -> int:
    report = store.plan(*folder_options.read(options))
    folder_options.show(report, store, options)
    return DIFFERS if report["differs"] else 0
