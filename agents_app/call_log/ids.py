"""Call ids are version 7 UUIDs, so the primary key orders the log by time."""

import os
import re
from datetime import datetime
from uuid import UUID

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_id(text: str) -> bool:
    return _UUID.fullmatch(text) is not None


def new_id(seconds: float) -> str:
    milliseconds, fraction = divmod(int(seconds * 4_096_000), 4096)
    clock, noise = f"{milliseconds:012x}", os.urandom(8).hex()
    return f"{clock[:8]}-{clock[8:]}-7{fraction:03x}-8{noise[:3]}-{noise[4:]}"


def first_id(moment: datetime) -> UUID:
    """The smallest id that a call made at this moment, or later, can have."""
    milliseconds, fraction = divmod(max(0, int(moment.timestamp() * 4_096_000)), 4096)
    return UUID(int=milliseconds << 80 | 7 << 76 | fraction << 64)
