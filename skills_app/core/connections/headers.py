"""What an answer's headers say: when to come back, and where its next page or its job is."""

import math
import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from email.message import Message
from email.utils import collapse_rfc2231_value, parsedate_to_datetime
from functools import lru_cache
from urllib.parse import unquote_plus

MAX_HEADER_CHARS = 4000
MAX_HEADERS = 20

_SECONDS = re.compile(r"[0-9]{1,9}(\.[0-9]+)?")
_PAGING_OR_JOB = re.compile(
    r"link|(content-|operation-|resource-)?location|azure-asyncoperation|retry-after|(content|next)-range"
    r"|sforce-locator|(x-)?(has-more|(job|task|operation)-(id|url)|(total|result|record|item)s?(-?count)?|offset)"
    r"|(.*-)?(pagination|paging|cursor|continuation(token)?|next-?(link|url|token|marker|offset))(-.*)?"
    r"|(x-)?(wp-total|((wp-)?total|next|prev|previous|per|current|last)?-?pages?(-(count|size|number|token|total))?)"
    r"|(x-)?total-(results|records|items|entries)",
    re.IGNORECASE,
)
_NOTE = re.compile(r"The answer has the header ([^:]+):")
_NEXT_PAGE_HEADER = re.compile(r"^link$|next|cursor|continuation|locator|token|^(x-)?pag(ination|ing)$", re.IGNORECASE)
_FOR_BROWSERS = re.compile(r"""<[^<>]*>[^<]*?rel="?(preload|modulepreload|preconnect|dns-prefetch|stylesheet)[^<]*""")
_PARAMETER = re.compile(r"(?<=[?&])([^=&?#<>\s]+)=[^&#<>\s]*&?")
_LOGIN = re.compile(r"(?<=://)[^/?#@\s]*@")


def retry_after(headers: Mapping[str, str]) -> int | None:
    """`Retry-After` in whole seconds, and at least one. None if it is absent or malformed."""
    written = headers.get("Retry-After", "").strip()
    if _SECONDS.fullmatch(written):
        return max(1, math.ceil(float(written)))
    if (until := _date(written)) is None:
        return None
    # Counted from the sender's own clock, which may differ from ours.
    now = _date(headers.get("Date", "")) or datetime.now(UTC)
    return max(1, math.ceil((until - now).total_seconds()))


def _date(written: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(written)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def header_notes(headers: Mapping[str, str], secret_parameters: Collection[str]) -> list[str]:
    """A note for the model about each header that concerns paging or a job.

    URLs in those headers lose their login and the connection's secret query parameters.
    """
    if not any(map(_concerns_paging_or_job, headers)):
        return []
    notes = []
    for name, value in headers.items():
        if not _concerns_paging_or_job(name):
            continue
        if len(value) > MAX_HEADER_CHARS:
            notes.append(f"The answer's header {name} is too long to show.")
        elif shown := _FOR_BROWSERS.sub("", _LOGIN.sub("", without_parameters(value, secret_parameters))).strip(", "):
            notes.append(f"The answer has the header {name}: {shown}")
    return notes[:MAX_HEADERS]


def leads_onward(note: str) -> bool:
    """Whether this note, made by `header_notes`, is about a header that leads to the next page."""
    return bool((told := _NOTE.match(note)) and _NEXT_PAGE_HEADER.search(told[1]))


def file_name(headers: Mapping[str, str]) -> str:
    """The name that `Content-Disposition` gives a download, or empty."""
    disposition = Message()
    disposition["Content-Disposition"] = headers.get("Content-Disposition", "").encode(errors="replace").decode()
    # A name in plain ASCII often comes first, as a fallback for the one in `filename*`.
    names = [value for name, value in disposition.get_params([], "Content-Disposition") if name == "filename"]
    return collapse_rfc2231_value(names[-1]) if names else ""


@lru_cache(maxsize=1024)
def _concerns_paging_or_job(name: str) -> bool:
    return bool(_PAGING_OR_JOB.fullmatch(name))


def without_parameters(text: str, names: Collection[str]) -> str:
    """The text with these query parameters taken out of each URL in it."""
    if not names:
        return text
    left = _PARAMETER.sub(lambda pair: "" if unquote_plus(pair[1]) in names else pair[0], text)
    return left if left == text else re.sub(r"[?&](?=[#>]|$)", "", left)
