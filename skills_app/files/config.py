"""config.yaml: which skills are on, their labels, who may call them, and the connections that they need."""

import re
from pathlib import PurePosixPath
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.user_files import text_of, unfenced
from skills_app.files.documents import mapping, read_literal_yaml, sequence, words, yes_or_no
from skills_app.files.found import Found, Note, Reading, at

CONNECTION_FIELDS = ("kind", "url", "max_concurrent", "rate_limit", "success", "result_path", "error_path")


def is_config(path: str) -> bool:
    return PurePosixPath(path).name.lower() in ("config.yaml", "config.yml")


def apply_config(source: str, content: bytes, reading: Reading, *, partial: bool) -> None:
    """An unreadable config stops the import: skills made without it would keep the wrong access for good."""
    try:
        config = mapping(read_literal_yaml(unfenced(text_of(content, reading.encoding))), source)
        entries = mapping(config.get("skills"), "skills")
        for name, entry in mapping(config.get("connections"), "connections").items() if entries else ():
            reading.connections[name] = _connection(mapping(entry, name))
    except Invalid as refusal:
        raise Invalid(at(source, refusal.message)) from None
    known = {found.folder: found for found in reading.found} | {found.original: found for found in reading.found}
    unreadable = {PurePosixPath(note.source).parent.name for note in reading.skipped}
    refused = set()
    for name, entry in entries.items():
        if name in known:
            try:
                _apply_entry(known[name], mapping(entry, name))
            except Invalid as refusal:
                reading.skipped.append(Note(f"{source}: {name}", refusal.message))
                refused.add(id(known[name]))
        elif not partial and name not in unreadable:
            reason = Text("{name} is in the config but has no folder.", name=name)
            reading.warnings.append(Note(f"{source}: {name}", reason))
    reading.found = [found for found in reading.found if id(found) not in refused]


def _apply_entry(found: Found, entry: dict[str, Any]) -> None:
    if entry.get("enabled") is not None:
        found.enabled = yes_or_no(entry["enabled"])
        if found.enabled is None:
            raise Invalid(Text("enabled should be true or false."))
    if "allowlist" in entry:
        found.allowlist = _agents(entry["allowlist"])
    if "version" in entry:
        found.label = words(entry["version"])
    for key in sorted(entry.keys() - {"enabled", "allowlist", "version"}):
        found.warnings.append(Text("The config's key {key} is not known, and was ignored.", key=key))


def _agents(written: Any) -> list[str]:
    names = re.split(r"[,，]", written) if isinstance(written, str) else sequence(written, "allowlist")
    if not all(name is None or isinstance(name, str) for name in names):
        raise Invalid(Text("allowlist should be a list of agents' names."))
    return list(dict.fromkeys(words(name) for name in names if words(name)))


def _connection(entry: dict[str, Any]) -> dict[str, Any]:
    settings = {key: entry[key] for key in CONNECTION_FIELDS if entry.get(key) is not None}
    for key in ("max_concurrent", "rate_limit"):
        if re.fullmatch(r"[0-9]{1,9}", str(settings.get(key))):
            settings[key] = int(settings[key])
    return settings
