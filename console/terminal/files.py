"""The files that a command is given."""

import os
from contextlib import suppress
from pathlib import Path

from skills_app.core.errors import Invalid
from skills_app.core.values.user_files import text_of
from skills_app.files.config_yaml import variables
from skills_app.files.tools.mcp_servers import variables_needed
from skills_app.files.trees import Tree, from_disk, is_config


def read(path: Path, encoding: str) -> Tree:
    """Read the files, and take from the environment the values of the variables that they name."""
    tree = from_disk(path, encoding)
    for name in filter(is_config, tree.files):
        with suppress(Invalid):  # A faulty file is reported later, when it is imported or planned.
            tree.variables = {**tree.variables, **variables.needed_by(text_of(tree.files[name], encoding), os.environ)}
    with suppress(Invalid):
        tree.variables = {**tree.variables, **variables_needed(tree, os.environ)}
    return tree
