"""What `plan` and `apply` have in common."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from console.terminal import checkout, files, plan_text
from console.terminal.store import Answer, Failed, Store
from skills_app.core.values import jsontext
from skills_app.files.trees import Tree, root_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="the folder that holds skills/ and config.yaml")
    add("--prune", action="store_true", help="archive the skills that this folder made and no longer has")
    add("--force", action="store_true", help="undo drift too: switch-offs, rollbacks and edits made in the console")
    add("--drafts", action="store_true", help="only save new versions and test cases, so that eval can judge them")
    add("--encoding", default="", metavar="NAME", help="of files that are not UTF-8, UTF-16 or GBK, such as big5")
    add("--format", choices=("text", "json", "markdown"), default="text")
    add("--json", dest="format", action="store_const", const="json", help="as the management API answers")
    add("--markdown", dest="format", action="store_const", const="markdown", help="for a pull request")


def read(options: Namespace) -> tuple[Tree, dict[str, Any]]:
    """The folder's files, and the fields that go with them."""
    tree = files.read(options.folder, options.encoding)
    if tree.single_file or tree.partial:
        raise Failed("Give the whole folder: the one that holds skills/ and config.yaml.")
    path = options.folder.expanduser().resolve()
    choices = {name: getattr(options, name, False) for name in ("prune", "force", "drafts")}
    return tree, checkout.describe(root_of(path) if path.is_dir() else path) | choices


def show(report: Answer, store: Store, options: Namespace, *, is_applied: bool = False) -> None:
    if options.format == "json":
        print(jsontext.dumps(report))
    elif options.format == "markdown":
        print(plan_text.as_markdown(report, store.name, is_applied=is_applied))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        print(plan_text.as_text(report, store.name, is_applied=is_applied, colour=colour))
