from argparse import Namespace

from console.terminal import folder_options
from console.terminal.output import print_lines
from console.terminal.store import Store

HELP = "Make the changes that a folder has had since it was last applied: all of them, or none."

add_arguments = folder_options.add_arguments


def run(store: Store, options: Namespace) -> int:
    report = store.apply(*folder_options.read(options))
    request = report["change_request"]
    folder_options.show(report, store, options, is_applied=not request)
    if options.format == "json":
        return 0
    if request:
        print_lines(["", f"Nothing has changed yet. Change request {request['id']} waits for review: {request['url']}"])
    elif agents := report["agents_without_keys"]:
        print_lines(["", *(f"{name} has no key yet. To make one: agent-skills key {name}" for name in agents)])
    return 0
