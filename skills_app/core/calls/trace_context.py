"""The W3C trace context that comes with a call, and goes on to the systems that it reaches."""

import re
from typing import NamedTuple

MAX_STATE_CHARS = 512
NO_SPAN = "0" * 16

# A version above 00 may add fields. Version ff, and an id of zeros, are invalid.
_PARENT = re.compile(r"(?!ff)([0-9a-f]{2})-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2})(-.*)?")
_MEMBER = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[\x20-\x2b\x2d-\x3c\x3e-\x7e]{1,256}")
_MAX_MEMBERS = 32


class Trace(NamedTuple):
    parent: str = ""
    """A `traceparent` of version 00. In a trace that begins on this server, its span is NO_SPAN."""
    state: str = ""

    @property
    def id(self) -> str:
        return self.parent[3:35]

    @property
    def span(self) -> str:
        return self.parent[36:52]

    @property
    def flags(self) -> int:
        return int(self.parent[53:], 16)

    def headers(self) -> dict[str, str]:
        if not self.parent or self.span == NO_SPAN:
            return {}
        return {"traceparent": self.parent, "tracestate": self.state} if self.state else {"traceparent": self.parent}


NO_TRACE = Trace()


def read_trace(traceparent: object, tracestate: object = "") -> Trace:
    """Read the two headers. An invalid one is ignored, since a caller's broken tracer must not stop its calls."""
    found = _PARENT.fullmatch(traceparent) if isinstance(traceparent, str) else None
    if not found or (found[1] == "00" and found[3]):
        return NO_TRACE
    return Trace(f"00-{found[2]}", _state(tracestate) if isinstance(tracestate, str) else "")


def trace_id_in(text: str) -> str:
    """The id that a person pasted, alone or in a `traceparent`. Empty if the text is neither."""
    text = text.strip().lower()
    return text if re.fullmatch(r"[0-9a-f]{32}", text) else read_trace(text).id


def _state(text: str) -> str:
    """The valid members, without the last ones if there are too many."""
    members = [member.strip(" \t") for member in text.split(",", _MAX_MEMBERS)[:_MAX_MEMBERS]]
    members = [member for member in members if _MEMBER.fullmatch(member)]
    while len(state := ",".join(members)) > MAX_STATE_CHARS:
        members.pop()
    return state
