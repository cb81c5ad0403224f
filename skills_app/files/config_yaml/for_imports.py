"""What an import takes from config.yaml: switches, labels, allowlists, and the connections that the skills need."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.user_files import text_of, unfenced
from skills_app.files.config_yaml.variables import filled
from skills_app.files.documents import mapping, read_literal_yaml, sequence, words, yes_or_no
from skills_app.files.found import Found, Note, Reading, at

_CONNECTION_FIELDS = ("kind", "url", "auth", "max_concurrent", "rate_limit", "success", "result_path", "error_path")
_ONLY_FOR_APPLY = ("rollout", "require_evaluation", "team")
UNKNOWN_URL = "https://url-not-set.invalid"
"""Stands in for a URL whose variable is not set. No host can have this name."""


def apply_config(source: str, content: bytes, reading: Reading, *, partial: bool, variables: Mapping[str, str]) -> None:
    """Apply a config.yaml to the skills that were found.

    An unreadable one stops the import, because skills that were made without it would keep the wrong access.
    """
    try:
        config = mapping(read_literal_yaml(unfenced(text_of(content, reading.encoding))), source)
        entries = mapping(config.get("skills"), "skills")
        for name, entry in mapping(config.get("connections"), "connections").items() if entries else ():
            reading.connections[name] = _connection(mapping(entry, name), variables)
    except Invalid as refusal:
        raise Invalid(at(source, refusal.message)) from None
    known = {found.folder: found for found in reading.found} | {found.original: found for found in reading.found}
    unreadable = {PurePosixPath(note.source).parent.name for note in reading.skipped}
    refused = set()
    for name, entry in entries.items():
        if name in known:
            try:
                _apply_entry(known[name], mapping(entry, name), variables)
            except Invalid as refusal:
                reading.skipped.append(Note(f"{source}: {name}", refusal.message))
                refused.add(id(known[name]))
        elif not partial and name not in unreadable:
            reason = Text("{name} is in the config but has no folder.", name=name)
            reading.warnings.append(Note(f"{source}: {name}", reason))
    reading.found = [found for found in reading.found if id(found) not in refused]


def _apply_entry(found: Found, entry: dict[str, Any], variables: Mapping[str, str]) -> None:
    entry = entry | {key: _filled(entry[key], variables) for key in ("enabled", "allowlist", "version") if key in entry}
    if entry.get("enabled") is not None:
        found.enabled = yes_or_no(entry["enabled"])
        if found.enabled is None:
            raise Invalid(Text("enabled should be true or false."))
    if "allowlist" in entry:
        found.allowlist = agents_in(entry["allowlist"])
    if "version" in entry:
        found.label = words(entry["version"])
    if entry.get("rollout") and (live := found.before_rollout):
        found.source, found.fields, found.files, found.label = live.source, live.fields, live.files, live.label
    for key in sorted(entry.keys() - {"enabled", "allowlist", "version"}):
        if key in _ONLY_FOR_APPLY:
            found.warnings.append(Text("The config's key {key} is read only by agent-skills apply.", key=key))
        else:
            found.warnings.append(Text("The config's key {key} is not known, and was ignored.", key=key))


def _filled(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_filled(each, variables) for each in value]
    return filled(value, variables) if isinstance(value, str) else value


def agents_in(written: Any) -> list[str]:
    names = re.split(r"[,，]", written) if isinstance(written, str) else sequence(written, "allowlist")
    if not all(name is None or isinstance(name, str) for name in names):
        raise Invalid(Text("allowlist should be a list of agents' names."))
    return list(dict.fromkeys(words(name) for name in names if words(name)))


def _connection(entry: dict[str, Any], variables: Mapping[str, str]) -> dict[str, Any]:
    """A field whose variable is not set is left for an admin to enter, like the secrets."""
    settings: dict[str, Any] = {"url": UNKNOWN_URL} if entry.get("url") else {}
    for key in _CONNECTION_FIELDS:
        if entry.get(key) is not None:
            with suppress(Invalid):
                settings[key] = _filled(entry[key], variables)
    for key in ("max_concurrent", "rate_limit"):
        if re.fullmatch(r"[0-9]{1,9}", str(settings.get(key))):
            settings[key] = int(settings[key])
    return settings
