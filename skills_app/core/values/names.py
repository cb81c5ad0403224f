"""Names of agents and connections, which appear in URLs and allowlists."""

import re

from skills_app.core.text import Text

_NAME = re.compile(r"\w[\w.-]{0,63}")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(Text("Use up to 64 letters of any language, digits, _, . or -, with no spaces."))
    return name
