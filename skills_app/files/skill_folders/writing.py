"""Skills as the folder layout that the readers take back unchanged."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import yaml

from skills_app.core.definition.fields import Definition
from skills_app.core.values import jsontext
from skills_app.core.values.decimals import LongDecimal
from skills_app.files.config_yaml.variables import escaped
from skills_app.files.found import Files
from skills_app.files.naming import slug
from skills_app.files.skill_folders.reading import IN_SKILL_MD
from skills_app.files.skill_folders.skill_md import as_written, write_skill_md
from skills_app.files.trees import BEFORE_ROLLOUT, LITTER

_RESERVED_FOLDERS = {"", "skills", "common", *LITTER}


@dataclass(frozen=True)
class Exported:
    definition: Definition
    files: Files
    label: str
    enabled: bool
    allowlist: list[str]
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The rest of its entry in config.yaml."""
    before_rollout: "Exported | None" = None
    """The live version, if `definition` is a rollout's candidate."""


def export_files(skills: Sequence[Exported], sections: Mapping[str, Mapping[str, Any]]) -> Files:
    """`sections` are those of config.yaml other than `skills`."""
    folders = _folders([skill.definition.name for skill in skills])
    domains = _domains({skill.definition.group or "" for skill in skills}, set(folders.values()))
    common = _shared_code(skills)
    files = {"config.yaml": _config(skills, sections)} | {f"skills/{path}": code for path, code in common.items()}
    for skill in skills:
        folder, group = folders[skill.definition.name], skill.definition.group
        home = f"skills/{group}/{folder}" if group in domains else f"skills/{folder}"
        shared = common if skill.definition.executor.type == "python" else {}
        own = {path: content for path, content in skill.files.items() if path not in shared}
        own |= definition_files(skill.definition, skill.files, folder, in_domain=group in domains)
        files |= {f"{home}/{path}": content for path, content in own.items()}
        if live := skill.before_rollout:
            own = live.files | definition_files(live.definition, live.files, folder, also={"version": live.label})
            files |= {f"{BEFORE_ROLLOUT}/{folder}/{path}": content for path, content in own.items()}
    return files


def definition_files(
    definition: Definition, bundled: Files, folder: str, *, in_domain: bool = False, also: Mapping[str, Any] = {}
) -> Files:
    """SKILL.md, and schema.json if anything is left to say. `also` holds more keys for schema.json."""
    md = write_skill_md(folder, definition.name, definition.description, definition.instructions, definition.extra)
    told_elsewhere = {"name", "group"} if in_domain else {"name"}
    fields = {
        name: value
        for name, value in definition.authored().items()
        if name not in told_elsewhere and not (name in IN_SKILL_MD and as_written(name, value) == value)
    } | dict(also)
    if definition.executor.type == "instructions" and len(fields) == 1 and "executor.py" not in bundled:
        return {"SKILL.md": md.encode()}
    if definition.steps:
        fields["kind"] = definition.kind  # If it were left out, an import would derive it from the steps.
    indented = partial(json.dumps, ensure_ascii=False, indent=2)
    text = jsontext.exactly(indented, {"parameters": definition.parameters} | fields)
    return {"SKILL.md": md.encode(), "schema.json": f"{text}\n".encode(errors="backslashreplace")}


def _folders(names: list[str]) -> dict[str, str]:
    """Each skill's folder. A suffix keeps apart names such as `order_query` and `order-query`, which would clash."""
    uses = Counter(map(slug, names))

    def folder(name: str) -> str:
        plain = slug(name)
        if plain not in _RESERVED_FOLDERS and (uses[plain] == 1 or plain == name):
            return plain
        return slug(f"{plain[:57]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}")

    return {name: folder(name) for name in names}


def _domains(groups: set[str], folders: set[str]) -> set[str]:
    """The groups that any file system can have as a folder. The others are written in schema.json."""
    uses = Counter(group.casefold() for group in groups)
    return {
        group
        for group in groups
        if re.fullmatch(r"\w([\w .-]{0,58}\w)?", group)
        and unicodedata.is_normalized("NFC", group)
        and uses[group.casefold()] == 1
        and group.casefold() not in _RESERVED_FOLDERS
        and group.casefold() not in folders
    }


def _shared_code(skills: Sequence[Exported]) -> Files:
    """`common/` is written once if every Python skill has the same copy, and otherwise in each."""
    copies = [
        {path: code for path, code in skill.files.items() if path.startswith("common/")}
        for skill in skills
        if skill.definition.executor.type == "python"
    ]
    return copies[0] if copies and all(copy == copies[0] for copy in copies) else {}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Quote text such as 1e3, which would be read back as a number, and variables, so that they can be moved."""
        style = "'" if re.match(r"[-+.0-9]|.*\$\{", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text.encode(errors="replace").decode(), style=style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(LongDecimal, lambda dumper, number: dumper.represent_float(float(number)))


def _config(skills: Sequence[Exported], sections: Mapping[str, Mapping[str, Any]]) -> bytes:
    entries = {
        skill.definition.name: {
            "enabled": skill.enabled,
            "version": escaped(skill.label),
            "allowlist": list(skill.allowlist),
            **skill.settings,
        }
        for skill in skills
    }
    config = {name: section for name, section in sections.items() if section} | {"skills": entries}
    return yaml.dump(config, Dumper=_Dumper, allow_unicode=True, sort_keys=False).encode()
