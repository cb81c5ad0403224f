"""The limit on a request's body, which both APIs share."""

from skills_app.core.errors import TooLarge
from skills_app.core.text import Text

MAX_BODY_BYTES = 8 * 1024 * 1024


def too_large(limit: int = MAX_BODY_BYTES) -> TooLarge:
    return TooLarge(Text("A request's body is at most {limit} MB.", limit=limit >> 20))
