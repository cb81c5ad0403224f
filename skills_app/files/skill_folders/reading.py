"""Skill folders: public Agent Skills, and `skills/[domain/]NAME/{SKILL.md, schema.json, executor.py}`."""

from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from skills_app.core.errors import Invalid, TooLarge
from skills_app.core.text import Text
from skills_app.core.values.user_files import text_of
from skills_app.files.documents import mapping, read_document, words
from skills_app.files.found import Files, Found, Reading, at
from skills_app.files.skill_folders import schema_json
from skills_app.files.skill_folders.code_parameters import parameters_read_by
from skills_app.files.skill_folders.skill_md import SkillMd, as_written, read_skill_md
from skills_app.files.skill_folders.workflows import workflow_fields
from skills_app.files.trees import Tree

Folder = tuple[str, ...]

IN_SKILL_MD = {"description": str, "instructions": str, "extra": dict}
# Every web worker holds the files of a skill that is in use.
MAX_BUNDLED_FILES = 2000
MAX_BUNDLE_BYTES = 25 * 1024 * 1024


@dataclass
class _Layout:
    """A tree's files, each with the nearest skill or `common` folder above it."""

    skills: dict[Folder, Files] = field(default_factory=dict)
    common: dict[Folder, Files] = field(default_factory=dict)
    loose: Files = field(default_factory=dict)


def read_folders(tree: Tree, reading: Reading) -> Files:
    """Returns the files that belong to no skill."""
    layout = _sort_out(tree.files)
    levels = zip(*(folder[:-1] for folder in layout.skills), strict=False)
    wrapping = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))  # The folders around every skill.
    for folder, files in layout.skills.items():
        source = "/".join((*folder, "SKILL.md"))
        with reading.skipping(source):
            name = folder[-1] if folder else tree.name
            found = read_skill(source, name, files, _shared_code(folder, layout), tree.encoding)
            if domain := _domain(folder, wrapping):
                found.fields.setdefault("group", domain)
            reading.found.append(found)
    return layout.loose


def read_skill(source: str, folder: str, files: Files, common: Files, encoding: str) -> Found:
    files = dict(files)
    md = read_skill_md(text_of(files.pop("SKILL.md"), encoding))
    empty_schema = not files.get("schema.json", b"{}").strip()
    stated = _stated(files, encoding)
    fields = _frontmatter_fields(md) | (stated or {})
    name = words(fields.pop("name", ""))
    original = md.name or name or folder or md.heading
    if not original:
        raise Invalid(Text("SKILL.md has no name. Add one to its frontmatter."))
    fields |= _texts(md, fields)
    if "description" not in fields:
        raise Invalid(Text("SKILL.md has no description. Add one to its frontmatter."))
    if "executor" not in fields and ("executor.py" in files or stated is None):
        fields["executor"] = {"type": "python" if "executor.py" in files else "instructions"}
    label = fields.pop("version", None) or _version(md.extra)
    found = Found(source, original, "folder", fields, folder=folder, label=str(label or ""))
    runs = mapping(fields.get("executor"), "executor").get("type")
    found.files = _bundle(runs, files, common)
    if len(found.files) > MAX_BUNDLED_FILES or sum(map(len, found.files.values())) > MAX_BUNDLE_BYTES:
        limits = {"files": MAX_BUNDLED_FILES, "size": MAX_BUNDLE_BYTES >> 20}
        raise TooLarge(Text("A skill holds at most {files} files and {size} MB.", **limits))
    code = found.files.get("executor.py", b"") if runs == "python" and "parameters" not in fields else b""
    if implied := parameters_read_by(code):
        fields["parameters"], found.parameters_implied = implied, True
        found.warnings.append(Text("schema.json declares no parameters, so their names were taken from executor.py."))
    elif empty_schema:
        found.warnings.append(Text("schema.json is empty, so the skill takes no parameters."))
    if md.repaired:
        found.warnings.append(Text("The frontmatter is not valid YAML, so it was read line by line."))
    return found


def _sort_out(files: Files) -> _Layout:
    paths = {tuple(path.split("/")): content for path, content in files.items()}
    layout = _Layout({path[:-1]: {} for path in paths if path[-1].lower() == "skill.md"})
    for path, content in paths.items():
        depth = next((size for size in range(len(path) - 1, -1, -1) if path[:size] in layout.skills), None)
        if depth is not None:
            name = "/".join(path[depth:])
            layout.skills[path[:depth]]["SKILL.md" if name.lower() == "skill.md" else name] = content
        elif "common" in path[:-1]:
            depth = path.index("common")
            layout.common.setdefault(path[:depth], {})["/".join(path[depth:])] = content
        else:
            layout.loose["/".join(path)] = content
    return layout


def _domain(folder: Folder, wrapping: int) -> str:
    """The skill's group: the folder after `skills`, or else the first folder that the skills do not all share."""
    parents = folder[:-1]
    start = max((index + 1 for index, name in enumerate(parents) if name == "skills"), default=wrapping)
    return parents[start] if start < len(parents) else ""


def _shared_code(folder: Folder, layout: _Layout) -> Files:
    return {path: code for size in range(len(folder)) for path, code in layout.common.get(folder[:size], {}).items()}


def _stated(files: Files, encoding: str) -> dict[str, Any] | None:
    """Takes schema.json and workflow.json out of `files`. None when the folder has neither."""
    stated = None
    for name in ("schema.json", "workflow.json"):
        if name not in files or (name == "workflow.json" and b"workflow_id" not in files[name]):
            continue
        try:
            document = mapping(read_document(name, files.pop(name), encoding), name)
        except Invalid as refusal:
            raise Invalid(at(name, refusal.message)) from None
        is_workflow = isinstance(document.get("steps"), list)
        stated = (stated or {}) | (workflow_fields(document) if is_workflow else schema_json.fields_of(document))
    return stated


def _texts(md: SkillMd, stated: dict[str, Any]) -> dict[str, Any]:
    """The description, instructions and extra keys to take from SKILL.md.

    An export puts the exact value in schema.json when SKILL.md cannot hold it. That is used until SKILL.md is edited.
    """
    texts = {}
    for name, kind in IN_SKILL_MD.items():
        written, exact = getattr(md, name), stated.get(name)
        if written and not (isinstance(exact, kind) and as_written(name, exact) == written):
            texts[name] = written
    return texts


def _frontmatter_fields(md: SkillMd) -> dict[str, Any]:
    """Other tools give these keys other meanings, so a key is taken only in the form that we know."""
    fields: dict[str, Any] = {}
    if 0 < len(title := words(md.extra.get("title"))) <= 200:
        fields["title"] = title
    if (policy := words(md.extra.get("confirmation_policy")).lower()) in ("never", "always", "on_risk"):
        fields["confirmation_policy"] = policy
    for name in ("tags", "examples"):
        value = md.extra.get(name)
        if name == "tags" and isinstance(value, str):
            value = [tag.strip() for tag in value.replace("，", ",").split(",") if tag.strip()]
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            fields[name] = value[:100]
    return fields


def _version(extra: dict[str, Any]) -> str:
    metadata = extra.get("metadata")
    return words(extra.get("version") or (metadata.get("version") if isinstance(metadata, dict) else ""))[:40]


def _bundle(executor: Any, files: Files, common: Files) -> Files:
    """Only code and instructions have a use for files. Hidden folders, such as .github, are left behind."""
    if executor not in ("python", "instructions"):
        return {}
    own = {path: content for path, content in files.items() if "/." not in f"/{path}"}
    has_common = any(PurePosixPath(path).parts[0] == "common" for path in own)
    return own if executor == "instructions" or has_common else common | own
