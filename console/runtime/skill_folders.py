"""Instruction skills as folders, for the client's `sync` command."""

import base64
from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta
from starlette.requests import Request

from agents_app.pipeline import skill_md
from agents_app.snapshot import folders
from agents_app.snapshot.refresh import snapshots
from console.runtime.callers import Who
from console.runtime.http import trace_of
from console.runtime.operation import operation
from skills_app.core.calls.vocabulary import Caller


class FolderFile(TypedDict):
    digest: Annotated[str, Meta(description="`sha256:` and the content's hash.")]
    size: int
    executable: bool
    content: NotRequired[Annotated[str, Meta(description="In base64. Lists leave it out.")]]


class SkillFolder(TypedDict):
    name: Annotated[str, Meta(description="The folder's name, which never changes.")]
    skill: str
    version: int
    files: Annotated[dict[str, FolderFile], Meta(description="By path, SKILL.md included.")]


class SkillFolders(TypedDict):
    agent: str
    folders: list[SkillFolder]


@operation("GET", "/runtime/v1/skill-folders", "Lists")
async def skill_folders(request: Request, caller: Caller, query: Who) -> SkillFolders:
    """List the agent's instruction skills as SKILL.md folders."""
    offered = await folders.offered(await snapshots.fresh_for(caller), caller)
    snapshots.fetched.add(caller.agent)
    return {"agent": caller.agent, "folders": [_described(await folders.folder(*each)) for each in offered.items()]}


@operation("GET", "/runtime/v1/skill-folders/{name}/files", "Lists")
async def skill_folder(request: Request, caller: Caller, query: Who) -> SkillFolder:
    """Download one folder, with the content of every file.

    It counts as one call of the skill.
    """
    folder = await skill_md.find_folder(caller, request.path_params["name"])
    await skill_md.count_read(caller, folder, trace_of(request))
    described = _described(folder)
    for path, content in (await folder.contents(*folder.files)).items():
        described["files"][path]["content"] = base64.b64encode(content).decode()
    return described


def _described(folder: folders.Folder) -> SkillFolder:
    files = {
        path: FolderFile(digest=file.digest, size=file.size, executable=file.executable)
        for path, file in folder.files.items()
    }
    return {"name": folder.name, "skill": folder.skill, "version": folder.version, "files": files}


routes = [skill_folders, skill_folder]
