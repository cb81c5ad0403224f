"""Names that every provider accepts, made from the names that sources use."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from skills_app.core.definition.checks import NAME
from skills_app.files.found import Found


def is_safe(name: str) -> bool:
    return bool(NAME.fullmatch(name))


def candidates(found: Found) -> Iterator[str]:
    """Possible names for a skill, best first. The sequence never ends, so one of them is always free."""
    plain = _plain(found.original)
    faithful = _is_latin(found.original) and is_safe(plain)
    if is_safe(found.original):
        yield found.original
    elif is_safe(found.folder) and (not faithful or slug(found.folder) == slug(plain)):
        yield found.folder
    elif faithful:
        yield plain
    if found.connection and faithful and is_safe(prefixed := _plain(f"{found.connection}_{plain}")):
        yield prefixed
    for attempt in count():
        identity = f"{found.connection}\n{found.original}\n{attempt}".encode(errors="replace")
        yield f"{plain[:57] or 'skill'}_{hashlib.sha256(identity).hexdigest()[:6]}"


def slug(name: str) -> str:
    """The Agent Skills form of a name: lowercase, with single hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))


def folder_names(oldest_first: Iterable[str]) -> dict[str, str]:
    """Each skill's name in Agent Skills form. In a clash the newer skill gets a suffix, so no name ever changes."""
    taken: dict[str, str] = {}
    for name in oldest_first:
        folder, suffix = slug(name), name
        while not folder or folder in taken:
            suffix = hashlib.sha256(suffix.encode()).hexdigest()
            folder = slug(f"{slug(name)[:57] or 'skill'}-{suffix[:6]}")
        taken[folder] = name
    return {name: folder for folder, name in taken.items()}


def _plain(name: str) -> str:
    plain = "_".join(re.findall(r"[A-Za-z0-9_-]+", _unaccented(name)))
    return plain if not plain or is_safe(plain[0]) else f"_{plain}"


def _is_latin(name: str) -> bool:
    """Whether every letter has an ASCII form. Dropping other letters would give 查询v2 and 取消v2 the same name."""
    return not any(letter.isalnum() and not letter.isascii() for letter in _unaccented(name))


def _unaccented(name: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
