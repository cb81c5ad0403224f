"""The names that agents and connections may have, and names with a special meaning."""

import re

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

# The team that every store has. It owns whatever is given no other.
DEFAULT_TEAM = "default"
# In a skill's allowlist, this stands for every agent of the skill's own team.
EVERYONE = "*"
# In an allowlist, this and a team's name stand for every agent of that team. No agent's name has a colon.
TEAM_PREFIX = "team:"
# No skill may have these names. The runtime offers them itself, for searching skills and following up a call.
RESERVED_NAMES = frozenset({"find_skills", "call_skill", "check_call", "read_result"})

_NAME = re.compile(r"\w[\w.-]{0,63}")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(Text("Use up to 64 letters of any language, digits, _, . or -, with no spaces."))
    return name


def require_valid_name(name: str, field: str) -> None:
    """Like `check_name`, for code outside a model's validator. It refuses the input's `field`."""
    try:
        check_name(name)
    except ValueError as error:
        raise Invalid.about(field, error.args[0]) from None


def is_agent_entry(entry: str) -> bool:
    """Whether this entry of an allowlist names one agent."""
    return entry != EVERYONE and not entry.startswith(TEAM_PREFIX)


def spelled_out(entry: str, team: str) -> str:
    """Turn `*` into `team:NAME`, so that an entry of this team's allowlist means the same in any other team's."""
    return TEAM_PREFIX + team if entry == EVERYONE else entry
