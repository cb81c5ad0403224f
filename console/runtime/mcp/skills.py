"""MCP's skills extension: instruction skills as folders, whose files are resources under `skill://`."""

import base64
import mimetypes
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote
from weakref import WeakKeyDictionary

from mcp import Method
from mcp.extensions.skills import types as extension
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    CacheableResult,
    PaginatedRequestParams,
    PaginatedResult,
    ReadResourceRequestParams,
)

from agents_app.pipeline import skill_md
from agents_app.snapshot import folders
from agents_app.snapshot.folders import SKILL_MD, Folder
from agents_app.snapshot.refresh import snapshots
from skills_app.core.calls.trace_context import read_trace
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import NotFound, Refusal, Unavailable

PAGE = 200
_SCHEME = "skill://"
# Python's built-in table of media types. The system's table differs from one machine to the next.
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {".md": "text/markdown"}

Context = ServerRequestContext[Any, Any]
Result = dict[str, Any]

_entries: WeakKeyDictionary[Folder, Result] = WeakKeyDictionary()


class _SkillsPage(PaginatedResult, CacheableResult):
    """The SDK's own type would check every entry again in each list. `_entry` checks one when it first makes it."""

    skills: list[Any]


_LIST_SKILLS = Method(extension.LIST_SKILLS.name, extension.ListSkillsRequestParams, _SkillsPage)


def serve_on(server: Server[Any], caller_of: Callable[[Context], Caller]) -> None:
    def handler(answer: Callable[[Caller, Any], Awaitable[Result]]) -> Callable[[Context, Any], Awaitable[Any]]:
        async def handle(context: Context, params: Any) -> Result:
            try:
                result = await answer(caller_of(context), params)
            except NotFound:
                raise MCPError(INVALID_PARAMS, "There is no such resource.", {"uri": params.uri}) from None
            except Refusal as refusal:
                raise MCPError(INTERNAL_ERROR, refusal.message, refusal.body()["error"]) from None
            # A cached answer would outlive a switch or a rollback.
            return result | {"ttlMs": 0, "cacheScope": "private", "resultType": "complete"}

        return handle

    server.extensions[extension.EXTENSION_ID] = {"directoryRead": True}
    server.add_method(_LIST_SKILLS, handler(_list_skills))
    server.add_method(extension.GET_SKILL, handler(_get_skill))
    server.add_method(extension.READ_RESOURCE_DIRECTORY, handler(_read_directory))
    server.add_request_handler("resources/list", PaginatedRequestParams, handler(_list_resources))
    server.add_request_handler("resources/templates/list", PaginatedRequestParams, handler(_list_templates))
    server.add_request_handler("resources/read", ReadResourceRequestParams, handler(_read_resource))


def address(uri: str) -> tuple[str, str]:
    """The folder's name and the path inside it. A URI of another scheme names no folder."""
    name, _, path = uri.removeprefix(_SCHEME).partition("/")
    return name if uri.startswith(_SCHEME) else "", unquote(path)


async def _list_skills(caller: Caller, params: PaginatedRequestParams) -> Result:
    page, more = await _page(caller, params.cursor)
    return {"skills": [_entry(folder) for folder in page]} | more


async def _list_resources(caller: Caller, params: PaginatedRequestParams) -> Result:
    page, more = await _page(caller, params.cursor)
    return {"resources": [_resource(folder, SKILL_MD) for folder in page]} | more


async def _list_templates(caller: Caller, params: PaginatedRequestParams) -> Result:
    """There are none, but clients ask every server that has resources."""
    return {"resourceTemplates": []}


async def _get_skill(caller: Caller, params: extension.GetSkillRequestParams) -> Result:
    name, path = address(params.uri)
    if path != SKILL_MD:
        raise NotFound(params.uri)
    return {"skill": _entry(await skill_md.find_folder(caller, name))}


async def _read_directory(caller: Caller, params: extension.ReadResourceDirectoryRequestParams) -> Result:
    name, directory = address(params.uri)
    folder, prefix = await skill_md.find_folder(caller, name), f"{directory}/" if directory else ""
    children = {path.removeprefix(prefix).partition("/")[0] for path in folder.files if path.startswith(prefix)}
    if not children or params.uri.endswith("/"):
        raise NotFound(params.uri)
    return {"resources": [_resource(folder, prefix + child) for child in sorted(children)]}


async def _read_resource(caller: Caller, params: ReadResourceRequestParams) -> Result:
    name, path = address(params.uri)
    folder = await skill_md.find_folder(caller, name)
    if path not in folder.files:
        raise NotFound(params.uri)
    if path == SKILL_MD:
        meta = params.meta or {}
        await skill_md.count_read(caller, folder, read_trace(meta.get("traceparent"), meta.get("tracestate")))
    content = (await folder.contents(path))[path]
    return {"contents": [{"uri": params.uri} | _media_type(path) | _text_or_blob(content)]}


async def _page(caller: Caller, after: str | None) -> tuple[list[Folder], Result]:
    """The cursor is the last name that was sent, so a change between pages neither repeats nor skips a skill."""
    with suppress(Unavailable):  # During an outage, the list comes from memory.
        # The list must be fresh, because a client checks each file that it reads against the digest in it.
        await snapshots.fresh_for(caller)
    snapshots.fetched.add(caller.agent)
    offered = await folders.offered(snapshots.current, caller)
    rest = [name for name in offered if name > (after or "")]
    page = [await folders.folder(name, offered[name]) for name in rest[:PAGE]]
    return page, {"nextCursor": page[-1].name} if len(rest) > PAGE else {}


def _entry(folder: Folder) -> Result:
    if (entry := _entries.get(folder)) is None:
        files = [{"uri": _uri(folder, path), "digest": f.digest, "size": f.size} for path, f in folder.files.items()]
        entry = {"uri": _uri(folder, SKILL_MD), "frontmatter": folder.frontmatter, "resources": files}
        extension.Skill.model_validate(entry)
        _entries[folder] = entry
    return entry


def _resource(folder: Folder, path: str) -> Result:
    resource = {"uri": _uri(folder, path), "name": PurePosixPath(path).name}
    if path not in folder.files:
        return resource | {"mimeType": "inode/directory"}
    if path == SKILL_MD:
        resource |= {"name": folder.name, "description": folder.frontmatter["description"]}
    return resource | _media_type(path) | {"size": folder.files[path].size}


def _uri(folder: Folder, path: str) -> str:
    # Clients also build these URIs from the links in SKILL.md. To match theirs, escape as little as possible.
    return f"{_SCHEME}{folder.name}/" + quote(path, safe="/!$&'()*+,;=:@")


def _media_type(path: str) -> Result:
    known = _MEDIA_TYPES.get(PurePosixPath(path).suffix.lower())
    return {"mimeType": known} if known else {}


def _text_or_blob(content: bytes) -> Result:
    """Only UTF-8 can go as text, because the client checks the digest of the very same bytes."""
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return {"text": content.decode()}
    return {"blob": base64.b64encode(content).decode()}
