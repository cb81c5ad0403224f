"""The names that agents and connections may have, and names with a special meaning."""

import re

from skills_app.core.text import Text

# The team that every store has. It owns whatever is given no other.
DEFAULT_TEAM = "default"
# In a skill's allowlist, this stands for every agent of the skill's own team.
EVERYONE = "*"
# In an allowlist, this and a team's name stand for every agent of that team. No agent's name has a colon.
TEAM_PREFIX = "team:"
# No skill may have these names. The runtime offers them itself, for searching skills and following up a held call.
RESERVED_NAMES = frozenset({"find_skills", "call_skill", "check_call"})

_NAME = re.compile(r"\w[\w.-]{0,63}")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(Text("Use up to 64 letters of any language, digits, _, . or -, with no spaces."))
    return name
