"""The tokens with which a call acts as its user."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

SIGN_IN_REQUIRED, CREDENTIALS_REQUIRED = NO_TOKEN = "SIGN_IN_REQUIRED", "CREDENTIALS_REQUIRED"
"""The error codes of a call that lacks the user's token. Such a call says nothing about its version's health."""

MAX_FORWARDED, MAX_TOKEN_CHARS = 50, 16_384
_TOKEN = re.compile(rf"[!-~]{{1,{MAX_TOKEN_CHARS}}}")


@dataclass(slots=True)
class Bearer:
    token: str = field(repr=False)
    whose: str
    """Identifies whose token this is, and does not change when a grant is refreshed.

    Two calls share a session with an MCP server only if they have the same value here.
    """
    others: Collection[str] = field(default=(), repr=False)
    """This user's earlier tokens. They are masked too, since the system has seen them and might repeat them."""


def forwarded(sent: Any) -> dict[str, str]:
    """Check a request's `credentials`. The refusal never quotes a token."""
    fits = isinstance(sent, dict) and len(sent) <= MAX_FORWARDED
    if not fits or not all(isinstance(token, str) and _TOKEN.fullmatch(token) for token in sent.values()):
        message = Text(
            "Give each connection its token alone, with no `Bearer` or spaces: at most {count}, of {chars} characters.",
            count=MAX_FORWARDED,
            chars=MAX_TOKEN_CHARS,
        )
        raise Invalid.about("credentials", message)
    return dict(sent)
