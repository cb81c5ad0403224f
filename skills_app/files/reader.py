"""Tells what a tree holds, and hands each part to its reader."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.files.config_yaml.for_imports import apply_config
from skills_app.files.documents import is_document, read_document
from skills_app.files.found import Note, Reading, Target, at
from skills_app.files.openapi.operations import is_openapi, read_openapi
from skills_app.files.skill_folders.reading import read_folders, read_skill
from skills_app.files.skill_folders.workflows import is_workflow, read_workflow
from skills_app.files.tools.tool_json import looks_like_tool, read_tools, tools_in
from skills_app.files.trees import BEFORE_ROLLOUT, Tree, is_config

MAX_SKILLS = 20_000
_OPENAPI_KEY = re.compile(rb"""(openapi|swagger)["']?\s*:\s*["']?\d""")
_NO_SKILL_MD = Text("Its folder has no SKILL.md, so it is not a skill.")


def read_tree(tree: Tree, target: Target | None = None) -> Reading:
    """Raises a refusal when there is nothing to import; a bad item among others is only skipped."""
    reading, configs = read_skills(tree, target)
    for path in configs:
        if is_beside_skills(path, reading):
            apply_config(path, tree.files[path], reading, partial=tree.partial, variables=tree.variables)
    if not reading.found and not reading.skipped:
        stray_code = next(filter(_is_executor, tree.files), None)
        raise Invalid(
            at(stray_code, _NO_SKILL_MD) if stray_code and not tree.single_file else Text("No skills were found."),
            Text("Import a skill folder, a zip of one, a SKILL.md, tool JSON or an OpenAPI document."),
        )
    return reading


def read_skills(tree: Tree, target: Target | None = None) -> tuple[Reading, list[str]]:
    """The skills as their own files state them, and the path of each config.yaml, outermost first."""
    reading = Reading(warnings=list(tree.warnings), files=tree.files, encoding=tree.encoding)
    configs = []
    if tree.single_file:
        _read_single_file(tree, target, reading)
    else:
        configs = _read_many_files(tree, target, reading)
    if len(reading.found) > MAX_SKILLS:
        raise Invalid(Text("An import holds at most {limit} skills.", limit=MAX_SKILLS))
    return reading, configs


def _read_single_file(tree: Tree, target: Target | None, reading: Reading) -> None:
    [(path, content)] = tree.files.items()
    name = PurePosixPath(path)
    if name.suffix.lower() in (".md", ".markdown"):
        with reading.skipping(path):
            folder = tree.name if name.stem.lower() == "skill" else name.stem
            reading.found.append(read_skill(path, folder, {"SKILL.md": content}, {}, tree.encoding))
    elif is_document(path) or name.suffix.lower() in ("", ".txt"):
        _read_document(path, read_document(path, content, tree.encoding), target, reading)


def _read_many_files(tree: Tree, target: Target | None, reading: Reading) -> list[str]:
    homes = tuple(f"{home_of(path)}{BEFORE_ROLLOUT}/" for path in tree.files if is_config(path))
    earlier = {path: content for path, content in tree.files.items() if path.startswith(homes)}
    current = {path: content for path, content in tree.files.items() if path not in earlier}
    loose = read_folders(replace(tree, files=current), reading)
    documents = [path for path in loose if is_document(path) and not is_config(path) and "/." not in f"/{path}"]
    # OpenAPI documents come first, since they tell which of the other files are their parts.
    for path in sorted(documents, key=lambda path: not _OPENAPI_KEY.search(loose[path])):
        if path not in reading.parts:
            with reading.skipping(path):
                document = read_document(path, loose[path], tree.encoding)
                if _is_meant_for_us(document):
                    _read_document(path, document, target, reading)
    reading.warnings += [Note(path, _NO_SKILL_MD) for path in loose if _is_executor(path)]
    _read_versions_before_rollout(replace(tree, files=earlier), reading)
    return sorted(filter(is_config, loose.keys() - reading.parts), key=lambda path: (path.count("/"), path))


def _read_versions_before_rollout(tree: Tree, reading: Reading) -> None:
    earlier = Reading(skipped=reading.skipped)
    read_folders(tree, earlier)
    by_name = {found.original: found for found in earlier.found}
    for found in reading.found:
        found.before_rollout = by_name.get(found.original)


def home_of(config: str) -> str:
    """The folder of a config.yaml, as the start of a path."""
    return config[: config.rfind("/") + 1]


def is_beside_skills(config: str, reading: Reading) -> bool:
    """A repository may hold other programs' config.yaml too."""
    return any(found.source.startswith(home_of(config)) for found in reading.found)


def _is_executor(path: str) -> bool:
    return PurePosixPath(path).name == "executor.py"


def _is_meant_for_us(document: Any) -> bool:
    return is_openapi(document) or any(is_workflow(e) or looks_like_tool(e) for e in _entries(document))


def _read_document(path: str, document: Any, target: Target | None, reading: Reading) -> None:
    if is_openapi(document):
        read_openapi(path, document, target, reading)
        return
    entries = _entries(document)
    read_tools(path, [entry for entry in entries if not is_workflow(entry)], target, reading)
    for entry in filter(is_workflow, entries):
        with reading.skipping(path):
            reading.found.append(read_workflow(path, entry))


def _entries(document: Any) -> list[Any]:
    return [document] if is_workflow(document) else tools_in(document) or []
